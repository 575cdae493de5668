"""The size of a miss: which band it falls in, and how to say it."""

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

from sheets.engine.expressions.platform import UNICODE
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.values import EXACT, WORKING, Defect, Number, rounded, settle, show_number
from sheets.model import Bands, Math, Tier
from sheets.scoring_versions import ScoringVersion
from sheets.text import is_recent

DEFAULT_BANDS = Bands(Decimal("0.01"), Decimal("0.05"), Decimal("0.10"), Decimal(1000), Decimal("0.02"))

_ISO_CODES = re.compile(
    "A(ED|FN|LL|MD|NG|OA|RS|UD|WG|ZN)|B(AM|BD|DT|GN|HD|IF|MD|ND|OB|RL|SD|TN|WP|YN|ZD)|C(AD|DF|HF|LP|NY|OP|RC|UP|VE|ZK)"
    "|D(JF|KK|OP|ZD)|E(GP|RN|TB|UR)|F(JD|KP)|G(BP|EL|HS|IP|MD|NF|TQ|YD)|H(KD|NL|TG|UF)|I(DR|LS|NR|QD|RR|SK)"
    "|J(MD|OD|PY)|K(ES|GS|HR|MF|PW|RW|WD|YD|ZT)|L(AK|BP|KR|RD|SL|YD)|M(AD|DL|GA|KD|MK|NT|OP|RU|UR|VR|WK|XN|YR|ZN)"
    "|N(AD|GN|IO|OK|PR|ZD)|OMR|P(AB|EN|GK|HP|KR|LN|YG)|QAR|R(ON|SD|UB|WF)|S(AR|BD|CR|DG|EK|GD|HP|LE|OS|RD|SP|TN|VC|YP|ZL)"
    "|T(HB|JS|MT|ND|OP|RY|TD|WD|ZS)|U(AH|GX|SD|YU|ZS)|V(ES|ND|UV)|WST|X(AF|CD|CG|OF|PF)|YER|Z(AR|MW|WG)"
)
_ORDINARY_WORDS = frozenset({"all", "bob", "cup", "gel", "mad", "mop", "pen", "rub", "sos", "top", "try"})
_SIGNS = {"usd": "$", "dollar": "$", "eur": "€", "euro": "€", "gbp": "£", "sterling": "£", "jpy": "¥", "yen": "¥"}
_UNSIGNED = frozenset({"currency", "money", "monetary", "cent", "franc", "peso", "rupee", "yuan"})
_AMOUNTS = frozenset({"amount", "balance", "cash", "cost", "fee", "price", "total", "value"})
_SIGN = re.compile(r"[$\xa2-\xa5\u058f\u060b\u09f2\u09f3\u0e3f\u17db\u20a0-\u20cf\ufdfc\uff04\uffe0\uffe1\uffe5\uffe6]")
_LAST_SIGN_OF_UNICODE_14 = "\u20c0"


class Miss(NamedTuple):
    """A stated value against the true one. A miss within tolerance has no tier."""

    tier: Tier | None
    band: str
    relative: Decimal | None
    detail: str | None = None
    gap: Decimal | None = None


_EXACT_MATCH = Miss(None, "exact", Decimal(0))


def currency_sign(units: str, scoring: ScoringVersion) -> str | None:
    """What to write before an amount in these units: "" for money of no named currency, None for anything else."""
    units = units[:200]
    words = [word.lower() for word in re.findall("[A-Za-z]+", units) if word not in _ORDINARY_WORDS]
    for word in words:
        if _ISO_CODES.fullmatch(word.upper()):
            return _SIGNS.get(word, f"{word.upper()} ")
    signs = _SIGN.findall(units) if scoring.fixed_text else [c for c in units if unicodedata.category(c) == "Sc"]
    singular = [word.removesuffix("s") for word in words]
    signs += [_SIGNS[word] for word in singular if word in _SIGNS]
    unsigned = _UNSIGNED | _AMOUNTS if scoring.strict_values else _UNSIGNED
    return signs[0] if signs else None if unsigned.isdisjoint(singular) else ""


def measure(scope: Scope, stated: Number, true: Number, test: Math, units: Any) -> Miss:
    """Place a miss in the first band that it matches."""
    if stated == true:
        return _EXACT_MATCH
    try:
        if stated == settle(true):
            return _EXACT_MATCH
        gap = WORKING.abs(WORKING.subtract(stated, true))
        relative = settle(WORKING.divide(gap, WORKING.abs(true))) if true else None
        gap = settle(gap)
    except ArithmeticError:
        raise Defect("the size of the miss is past the limit of 1e±9999") from None
    bands = test.bands
    too_much = bands.max_abs is not None and gap >= bands.max_abs
    small = (relative is not None and relative <= bands.tol_rel) or (bands.tol_abs is not None and gap <= bands.tol_abs)
    if small and not too_much:
        return Miss(None, "within tolerance", relative)
    units = units[:200] if type(units) is str else ""
    has_units = scope.is_filled(units)
    if not scope.scoring.fixed_text and any(c > _LAST_SIGN_OF_UNICODE_14 and is_recent(c) for c in units):
        scope.doubts.add(UNICODE)
    named = currency_sign(units, scope.scoring) if has_units else None
    monetary = (named is not None or not has_units) if test.monetary is None else test.monetary
    sign = (test.currency or named or ("$" if test.monetary else "")) if monetary else ""
    size = f"off by {sign}{_amount(gap, bool(sign))}"
    if relative is None:
        return Miss("high", "material miss", None, f"{size} (the recomputed value is 0)", gap)
    detail = f"{size} ({_percent(relative, bands)})"
    if relative >= bands.critical_rel:
        return Miss("high", "material miss", relative, detail, gap)
    # Only the sheet can say that what its own formula computes is no money.
    unsaid = scope.scoring.weighs_misses and test.monetary is None and test.formula is not None
    if (monetary or unsaid) and gap >= bands.critical_abs and relative >= bands.abs_floor_rel:
        return Miss("high", "high-dollar impact", relative, detail, gap)
    if relative >= bands.low_rel:
        return Miss("mid", "notable miss", relative, detail, gap)
    return Miss("low", "minor variance", relative, detail, gap)


def percent(share: Decimal) -> str:
    """A threshold as a percentage."""
    return f"{show_number(EXACT.scaleb(share, 2))}%"


def _amount(gap: Decimal, money: bool) -> str:
    if money and Decimal("0.01") <= gap < 10**24:
        return f"{rounded(gap, 2):,f}".removesuffix(".00")
    return show_number(rounded(gap, max(2, 3 - gap.adjusted())) if -12 < gap.adjusted() < 24 else gap)


def _percent(relative: Decimal, bands: Bands) -> str:
    """To one decimal place, or as many more as keep it from looking like a threshold that it is not on."""
    marks = (0, bands.tol_rel, bands.low_rel, bands.critical_rel, bands.abs_floor_rel)
    if relative < 10**12:
        for places in range(3, 9):
            shown = rounded(relative, places)
            if shown == relative or shown not in marks:
                return percent(shown)
    return percent(relative)
