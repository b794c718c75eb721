"""Requests to a running server."""

import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

import openai

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.base import PATIENCE
from trtllm_gate.testkit.clients.server.answers import Answer
from trtllm_gate.testkit.clients.server.logged import LoggedClient
from trtllm_gate.testkit.clients.server.process import HOST, ServerProcess

_ENDPOINTS = {"input": "responses", "messages": "chat.completions", "prompt": "completions"}
_ABORT_SECONDS = 3  # the server looks for clients that have left once a second


class Server:
    """`url`, `model` and `openai` are public: docs/reference.md."""

    def __init__(
        self, process: ServerProcess, model: str, settings: Mapping[str, Any], start_log: str
    ) -> None:
        """`settings` are its flags and its file's keys, all spelt as keys."""
        self.process, self.model = process, model
        self.settings, self.start_log = settings, start_log
        self._aborted_by = 0.0
        self.url = f"http://{HOST}:{process.port}"
        self.openai = openai.OpenAI(
            base_url=f"{self.url}/v1",
            api_key="unused",
            max_retries=0,
            timeout=PATIENCE,
            # No proxy that the environment names may get these requests. And each has a connection
            # of its own, since the server may close an idle one just as it is used again.
            http_client=LoggedClient(trust_env=False),
            default_headers={"Connection": "close"},
        )

    def get(self, path: str) -> Any:
        """The JSON or the text of a page, which must have status 200."""
        with _named_failures(PATIENCE):
            return self.openai.get(f"{self.url}{path}", cast_to=object)

    def status_of(self, method: str, path: str) -> int:
        with _named_failures(PATIENCE):
            try:
                getattr(self.openai, method)(f"{self.url}{path}", cast_to=object)
            except openai.APIStatusError as error:
                return error.status_code
        return 200

    def ask(self, *, patience: float = PATIENCE, **body: Any) -> Answer:
        """The body's `prompt`, `messages` or `input` chooses the endpoint."""
        *_, answer = self.follow(patience=patience, **body)
        return answer

    def json_of(self, **body: Any) -> Any:
        """All that an unstreamed request gets, for the fields that an `Answer` does not keep."""
        with _named_failures(PATIENCE):
            return self._create(body, PATIENCE).to_dict(warnings=False)

    def follow(self, *, patience: float = PATIENCE, **body: Any) -> Generator[Answer, None, None]:
        """The one answer, again after each chunk and at the end. Closing this disconnects."""
        answer = Answer()
        add = answer.add_event if "input" in body else answer.add
        with _named_failures(patience):
            try:
                response = self._create(body, patience)
                if body.get("stream"):
                    with response:
                        for chunk in response:
                            add(chunk.to_dict(warnings=False))
                            yield answer
                else:
                    add(response.to_dict(warnings=False))
            except openai.APIStatusError as error:
                answer.status, answer.error = error.status_code, error.message
            except BaseException:  # a timeout, or the caller has closed this generator
                self._note_a_disconnect()
                raise
        yield answer

    @contextmanager
    def waiting_for(self, **body: Any) -> Iterator[None]:
        """Hold a stream open, unread. It begins once the server has queued it, or refused it."""
        with ExitStack() as connection:
            connection.callback(self._note_a_disconnect)
            with _named_failures(PATIENCE), suppress(openai.BadRequestError):
                connection.enter_context(self._create(body | {"stream": True}, PATIENCE))
            yield

    def wait_for_aborts(self) -> None:
        """Give the server time to abort the requests of clients that have left."""
        time.sleep(max(0, self._aborted_by - time.monotonic()))

    def _note_a_disconnect(self) -> None:
        self._aborted_by = time.monotonic() + _ABORT_SECONDS

    def _create(self, body: dict[str, Any], patience: float) -> Any:
        name = next(name for key, name in _ENDPOINTS.items() if key in body)
        endpoint = attrgetter(name)(self.openai)
        named = {key: body[key] for key in (*_ENDPOINTS, "stream") if key in body}
        others = {key: value for key, value in body.items() if key not in named}
        return endpoint.create(model=self.model, **named, extra_body=others, timeout=patience)


@contextmanager
def _named_failures(patience: float) -> Iterator[None]:
    """In mid-stream, older versions of `openai` let the errors of their HTTP library through."""
    try:
        yield
    except Exception as error:
        from_http = type(error).__module__.startswith("httpx")
        if not (from_http or isinstance(error, openai.APIError)):
            raise
        if "Timeout" in type(error).__name__:
            raise CheckFailed("no-response", f"the server was silent for {patience:g} s") from None
        if from_http or isinstance(error, openai.APIConnectionError):
            cause = error.__cause__ or error
            raise CheckFailed("cut-connection", f"the connection broke: {cause}") from None
        raise CheckFailed("response-error", f"the request failed: {error}") from None
