"""`unevaluatedProperties` and `unevaluatedItems`: a schema for whatever no other keyword looked at."""

from collections.abc import Callable, Iterator
from typing import Any

from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.scope import Scope
from sheets.engine.schemas.applicators import Compile, positions
from sheets.engine.schemas.assertions import Check, Fault, Typed
from sheets.engine.schemas.structure import Schema, Structure, children


class Unevaluated:
    """`plain` gives the check of any part of the schema, once all are compiled."""

    def __init__(self, structure: Structure, pattern_of: Callable[[str], Pattern], plain: Compile) -> None:
        self._structure, self._pattern_of, self._plain = structure, pattern_of, plain

    def checks(self, schema: Schema, inner: Compile) -> Iterator[Typed]:
        """The checks of these two keywords."""
        for keyword, only in (("unevaluatedProperties", "object"), ("unevaluatedItems", "array")):
            if keyword in schema:
                yield only, self._check(schema, keyword, inner(schema[keyword]))

    def _check(self, schema: Schema, keyword: str, rest: Check) -> Check:
        def check(scope: Scope, value: Any) -> Fault | None:
            keys = list(value) if type(value) is dict else list(range(len(value)))
            # The calls below take room on the stack as an open schema does.
            scope.depth += 1
            for part in self._applied(scope, schema, value):
                scope.spend(5 + len(keys))
                keys = [] if keyword in part and part is not schema else self._left(scope, part, value, keys)
            scope.depth -= 1
            for key in keys:
                if fault := rest(scope, value[key]):
                    return fault.under(key)
            return None

        return check

    def _applied(self, scope: Scope, schema: Schema, value: Any) -> list[Schema]:
        """The schema, and those in place below it that the value matches."""
        found, seen = [schema], {id(schema)}
        for part in found:
            more = self._structure.conjuncts(part)
            more += [child for child in children(part, "anyOf", "oneOf") if not self._plain(child)(scope, value)]
            if "if" in part:
                more += (
                    children(part, "else") if self._plain(part["if"])(scope, value) else children(part, "if", "then")
                )
            for keyword in ("dependentSchemas", "dependencies") if type(value) is dict else ():
                scope.spend(len(part.get(keyword, ())))
                more += [child for key, child in part.get(keyword, {}).items() if key in value and type(child) is dict]
            scope.spend(10 + len(more))
            for child in more:
                if id(child) not in seen:
                    seen.add(id(child))
                    found.append(child)
        return found

    def _left(self, scope: Scope, part: Schema, value: Any, keys: list[Any]) -> list[Any]:
        """The keys or indexes that a schema does not look at."""
        if type(value) is dict:
            keys = (
                [] if "additionalProperties" in part else [key for key in keys if key not in part.get("properties", ())]
            )
            for pattern in map(self._pattern_of, part.get("patternProperties", ())):
                scope.spend(1)
                keys = [key for key in keys if not scope.search(pattern, key)]
            return keys
        leading, later = positions(part)
        keys = [index for index in keys if later is None and index >= len(leading)]
        return (
            [index for index in keys if self._plain(part["contains"])(scope, value[index])]
            if "contains" in part
            else keys
        )
