"""Sending a team's own requests to a server, and judging the answers.

The requests are private. No message, log or record that comes from here holds their text, nor the
text of an answer.
"""
