"""How commands reach a running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import httpx

from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import DEFAULT_URL, Settings

TIMEOUT = httpx.Timeout(120, connect=5)  # seconds
LOOPBACK_HOSTS = {"127.0.0.1", "::1", "localhost"}


class ServiceError(UserError):
    """The service refused a request, and would refuse it again."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ServiceUnavailableError(ServiceError):
    """The service is away or overloaded, so the request is worth repeating."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 1) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after  # seconds


class ServiceClient:
    def __init__(self, url: str, token: str) -> None:
        address = httpx.URL(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=TIMEOUT,
            # An HTTP_PROXY must not be handed the token of a service on this machine.
            trust_env=address.host not in LOOPBACK_HOSTS,
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Use URLSIFT_URL and URLSIFT_TOKEN, or else what `serve` left in the data folder."""
        folder = DataFolder(settings.data_dir)
        if not folder.read_address() and folder.demo.read_address():
            folder = folder.demo  # the only service that has ever run here
        url = settings.url or folder.read_address() or DEFAULT_URL
        is_local = url == folder.read_address() or httpx.URL(url).host in LOOPBACK_HOSTS
        if not (is_local or settings.token):
            raise UserError("URLSIFT_URL names another machine, so set URLSIFT_TOKEN too")
        token = folder.admin_token(settings.token)
        if token is None:
            raise UserError(
                f"there is no token in {folder.path}: start `urlsift serve`, "
                "or set URLSIFT_URL and URLSIFT_TOKEN"
            )
        return cls(url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, /, **params: object) -> Any:
        return self._json(self.request("GET", path, params=_given(params)))

    def post(self, path: str, /, json: object = None, **params: object) -> Any:
        return self._json(self.request("POST", path, json=json, params=_given(params)))

    def delete(self, path: str, /, **params: object) -> Any:
        return self._json(self.request("DELETE", path, params=_given(params)))

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request with httpx's options, and raise unless it succeeds."""
        with self._reaching():
            return self._checked(self._http.request(method, path, **options))

    @contextmanager
    def stream(self, path: str, /, **params: object) -> Iterator[Iterator[bytes]]:
        """Get a long answer piece by piece."""
        with self._reaching(), self._http.stream("GET", path, params=_given(params)) as response:
            yield self._checked(response).iter_bytes()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            raise ServiceUnavailableError(
                f"cannot reach urlsift at {self.url} ({str(error) or type(error).__name__}); "
                "is `urlsift serve` running, and URLSIFT_URL right?"
            ) from None

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        response.read()
        status, message = response.status_code, self._complaint(response)
        if status in (408, 429) or response.is_server_error:
            wait = response.headers.get("Retry-After", "")
            raise ServiceUnavailableError(message, status, int(wait) if wait.isdecimal() else 1)
        raise ServiceError(message, status)

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ServiceError(f"{self.url} did not answer in JSON; is it urlsift?") from None

    def _complaint(self, response: httpx.Response) -> str:
        if response.status_code == 401:
            return f"{self.url} does not accept the token; check URLSIFT_TOKEN"
        try:
            return str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            return f"{self.url} answered {response.status_code} {response.reason_phrase}"


def _given(params: dict[str, object]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}
