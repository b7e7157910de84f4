"""The hooks and operators for HTTP, SMTP, FTP and SFTP servers."""

import inspect
import os
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

from kubedag.airflow.library.old_providers.wrapping import around

_OF_SESSION = ("cert", "proxies", "stream", "verify")


def send_with_options_of_call(module: ModuleType) -> None:
    hook = module.HttpHook

    @around(hook, "run")
    def run(
        as_today: Any,
        self: Any,
        endpoint: Any = None,
        data: Any = None,
        headers: Any = None,
        extra_options: Any = None,
        **kwargs: Any,
    ) -> Any:
        """`get_conn` got only the headers, and no options came from the Connection or from an earlier call."""
        from requests import Request

        if type(self).get_conn is not hook.get_conn and "extra_options" in inspect.signature(self.get_conn).parameters:
            return as_today(self, endpoint, data, headers, extra_options, **kwargs)  # written for a later provider
        session = self.get_conn(headers)
        content = {} if self.method == "HEAD" else {"params" if self.method == "GET" else "data": data}
        request = Request(self.method, self.url_from_endpoint(endpoint), headers=headers, **content, **kwargs)
        return self.run_and_check(session, session.prepare_request(request), extra_options or {})

    @around(hook, "run_and_check")
    def run_and_check(send: Any, self: Any, session: Any, prepped_request: Any, extra_options: Any) -> Any:
        """Today it takes these from the session alone."""
        options = extra_options or {}
        given = {name: options[name] for name in _OF_SESSION if options.get(name) is not None}
        before = {name: getattr(session, name) for name in given}
        vars(session).update(given)
        try:
            return send(self, session, prepped_request, options)
        finally:
            vars(session).update(before)

    @around(hook, "_set_base_url")
    def set_base_url(set_url: Any, self: Any, connection: Any) -> None:
        """A host that has a scheme was the whole address. Today the Connection's port is put at its end."""
        set_url(self, connection)
        if "://" in (connection.host or ""):
            self.base_url = connection.host


def notify_from_configured_sender(module: ModuleType) -> None:
    @around(module.SmtpNotifier, "__init__")
    def init(as_today: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        """The sender came first and was required. Without one, the call was written for a later provider."""
        if len(args) > 1 or (args and "to" in kwargs):
            names = ["from_email", "to", *list(inspect.signature(as_today).parameters)[3:]]
            args, kwargs = (), kwargs | dict(zip(names, args, strict=False))
        if "from_email" in kwargs:
            kwargs["from_email"] = kwargs["from_email"] or os.environ.get("AIRFLOW__SMTP__SMTP_MAIL_FROM")
            if kwargs.get("template") and kwargs.get("html_content") is None:  # today its lines are joined
                kwargs["html_content"] = Path(kwargs["template"]).read_text()
        as_today(self, *args, **kwargs)


def give_empty_file_no_size(module: ModuleType) -> None:
    around(module.FTPHook, "get_size")(lambda get_size, *args, **kwargs: get_size(*args, **kwargs) or None)


def keep_sftp_session(module: ModuleType) -> None:
    """Today each method has a session of its own, so that `get_conn().chdir()` does not apply to it."""
    module.SFTPHook.get_managed_conn = lambda self: nullcontext(self.get_conn())

    @around(module.SFTPHook, "list_directory")
    def list_directory(as_today: Any, self: Any, path: str, recursive: bool = False) -> Any:
        """A folder that cannot be read was an error. Today it gives None, which looks like an empty one."""
        return as_today(self, path, recursive) if recursive else sorted(self.get_conn().listdir(path))


def prefer_remote_host(module: ModuleType) -> None:
    """Today's operator ignores `remote_host` if it is given a hook."""

    @around(module.SFTPOperator, "execute")
    def execute(as_today: Any, self: Any, context: Any) -> Any:
        if self.sftp_hook and self.remote_host is not None:
            self.sftp_hook.remote_host = self.remote_host
        return as_today(self, context)


def sense_folders(module: ModuleType) -> None:
    @around(module.SFTPSensor, "_get_files")
    def get_files(find: Any, self: Any) -> Any:
        self.hook.isfile = self.hook.path_exists
        try:
            return find(self)
        finally:  # each poke has a new hook
            self.hook.close_conn()
            if self.hook.client:
                self.hook.client.close()
