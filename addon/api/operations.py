"""The steps that every mutating public function shares: validation, a transaction, and the file's upgrade."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from .. import registry
from ..core.materials import migrations as material_migrations
from ..core.nodes import upgrade
from ..core.scene.render_state import get_editable_scenes
from ..core.storage import migrations
from ..core.transaction import Transaction, is_transaction_open
from ..core.updates import undo
from ..core.updates.automatic import enter_automatic_mode
from .arguments import validate_arguments


def run_in_transaction[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a public function, so that it validates its arguments and completes or changes nothing."""

    @wraps(function)
    def call_in_transaction(*args: P.args, **kwargs: P.kwargs) -> R:
        with open_transaction():
            return function(*args, **kwargs)

    return validate_arguments(call_in_transaction)


@contextmanager
def open_transaction() -> Iterator[None]:
    """Open a transaction on a file of the current format, or join the one that is open."""
    if is_transaction_open():
        yield
        return
    with Transaction():
        upgrade_file()
        yield


@contextmanager
def open_automatic_transaction() -> Iterator[Transaction]:
    """Open a transaction for writes outside any operator, which no undo step stores. It upgrades nothing."""
    is_written = True  # A rollback also writes.
    try:
        with enter_automatic_mode(), Transaction() as transaction:
            yield transaction
            is_written = transaction.write_count > 0
    finally:
        if is_written:
            undo.mark_unstored_writes()


def is_file_outdated() -> bool:
    return bool(migrations.find_outdated_owners() or upgrade.find_outdated_groups())


def upgrade_file() -> None:
    if owners := migrations.find_outdated_owners():
        effect_migrations = (effect.migrate_records for effect in registry.load_effects())
        migrations.migrate_owners(owners, [material_migrations.migrate_records, *effect_migrations])
    if upgrade.upgrade_groups() or owners:
        registry.refresh_effects(get_editable_scenes())
