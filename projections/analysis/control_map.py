"""Which controls a run's rules are evidence for."""

from ledger.domain.run import Run
from ledger.view import View
from sheets.model import Sheet

Controls = dict[str, tuple[str, ...]]
"""By rule, for the rules that name any."""


class ControlMap:
    """A run's rule counts for the controls that its version names, and for those that the latest patch of it names.

    So a control can be mapped once the quarter is over, and no patch takes a flag away from one.
    """

    def __init__(self, view: View) -> None:
        self._view = view
        self._known: dict[Sheet, Controls] = {}

    def of(self, run: Run) -> Controls:
        """The controls of a run's rules."""
        own = run.registration.sheet
        if own not in self._known:
            latest = next(
                version.sheet
                for version in self._view.registry.sheets[own.slug].values()
                if version.sheet.ruleset == own.ruleset and version.registered.position <= self._view.position
            )
            named = {rule.id: rule.controls + latest.by_id.get(rule.id, rule).controls for rule in own.rules}
            self._known[own] = {rule: tuple(dict.fromkeys(names)) for rule, names in named.items() if names}
        return self._known[own]
