from tools.docs import pages


def test_the_manual_agrees_with_the_lists():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run `python -m tools.docs`"
