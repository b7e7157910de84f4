"""Stands in for MySQL's provider where that is not installed: it needs a C compiler, and PyMySQL does not."""

import json
from contextlib import closing
from typing import Any

from airflow.providers.common.sql.hooks.sql import DbApiHook


class MySqlHook(DbApiHook):
    conn_name_attr = "mysql_conn_id"
    default_conn_name = "mysql_default"
    conn_type = "mysql"
    hook_name = "MySQL"
    supports_autocommit = True

    def __init__(self, *args: Any, local_infile: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.schema = kwargs.get("schema")
        self.local_infile = local_infile

    def get_conn(self) -> Any:
        import pymysql
        from pymysql.constants import CLIENT

        conn, extra = self.connection, self.connection.extra_dejson
        options = {key: extra[key] for key in ("charset", "unix_socket", "init_command") if key in extra}
        if ssl := extra.get("ssl"):
            options["ssl"] = json.loads(ssl) if isinstance(ssl, str) else ssl
        if (mode := str(extra.get("ssl_mode", "")).upper()) in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
            checks = {"verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}
            options["ssl"] = options.get("ssl", {}) | checks
        if cursor := extra.get("cursor"):
            classes = {name.lower(): each for name, each in vars(pymysql.cursors).items()}
            options["cursorclass"] = classes[cursor.lower()]
        return pymysql.connect(
            host=conn.host or "localhost",
            port=conn.port or 3306,
            user=conn.login,
            password=conn.password or "",
            database=self.schema or conn.schema or None,
            local_infile=self.local_infile,
            client_flag=CLIENT.MULTI_STATEMENTS,  # as mysqlclient has it
            **options,
        )

    @property
    def sqlalchemy_url(self) -> Any:
        from sqlalchemy.engine import URL

        conn = self.connection
        return URL.create("mysql+pymysql", conn.login, conn.password, conn.host, conn.port, self.schema or conn.schema)

    def get_uri(self) -> str:
        return str(self.sqlalchemy_url.render_as_string(hide_password=False))

    def get_sqlalchemy_engine(self, engine_kwargs: dict[str, Any] | None = None) -> Any:
        return super().get_sqlalchemy_engine({"creator": self.get_conn} | (engine_kwargs or {}))

    def set_autocommit(self, conn: Any, autocommit: bool) -> None:
        conn.autocommit(autocommit)

    def get_autocommit(self, conn: Any) -> bool:
        return bool(conn.get_autocommit())

    @staticmethod
    def _serialize_cell(cell: object, conn: Any = None) -> object:
        return cell

    def bulk_load(self, table: str, tmp_file: str) -> None:
        name = ".".join(f"`{part.strip('`').replace('`', '``').replace('%', '%%')}`" for part in table.split("."))
        with closing(self.get_conn()) as conn:
            conn.cursor().execute(f"LOAD DATA LOCAL INFILE %s INTO TABLE {name}", (tmp_file,))
            conn.commit()
