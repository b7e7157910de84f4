"""Alembic's entry point. The caller supplies the connection, and owns the transaction."""

from alembic import context

from kubedag.store.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
