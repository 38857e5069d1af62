"""Which series each row belongs to. Ids are text, as typed."""

import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from forecastlab.data.table.detect.sheet import Sheet, joint_codes
from forecastlab.errors import UserError


@dataclass(frozen=True, eq=False)
class RowIds:
    """The id of each row. The rows that share an id are a group; groups are numbered in order of first appearance."""

    codes: np.ndarray  # [row]
    ids: list[str]
    parts: dict[str, list[str]] = field(default_factory=dict)  # by column, where ids are made of several

    def ordered(self) -> "RowIds":
        """Sorted, so that the order of the rows changes nothing."""
        order = sorted(range(len(self.ids)), key=lambda code: _natural(self.ids[code]))
        return self._recoded(np.argsort(order).astype(np.int32), order)

    def merged(self, into: np.ndarray) -> "RowIds":
        """`into` [group] is the group that each joins."""
        kept, recode = np.unique(into, return_inverse=True)
        return self._recoded(recode, kept.tolist())

    def _recoded(self, recode: np.ndarray, kept: list[int]) -> "RowIds":
        parts = {name: [texts[code] for code in kept] for name, texts in self.parts.items()}
        return RowIds(recode[self.codes], [self.ids[code] for code in kept], parts)


def read_ids(sheet: Sheet, columns: list[int], blank_parts: bool = False) -> RowIds:
    """Ids of several columns are joined with a slash. Without columns, all rows are one group."""
    if not columns:
        return RowIds(np.zeros(len(sheet), np.int32), [""])
    factors = [sheet.factors(column) for column in columns]
    for column, (codes, texts) in zip(columns, factors, strict=True):
        if "" in texts and not (blank_parts and len(columns) > 1):
            row = int(np.argmax(codes == texts.index("")))
            raise UserError(
                f"The id column {sheet.name(column)} is empty in {sheet.where(row)}.",
                "Fill it in on every row, or check data.id.",
            )
    if len(columns) == 1:
        return RowIds(*factors[0])
    codes = joint_codes([codes for codes, _ in factors])
    first = pd.Series(codes).drop_duplicates().index
    parts = {
        sheet.name(column): [texts[code] for code in part[first]]
        for column, (part, texts) in zip(columns, factors, strict=True)
    }
    ids = pd.Index(["/".join(texts) for texts in zip(*parts.values(), strict=True)])
    if ids.has_duplicates:
        name = ids[ids.duplicated()][0]
        raise UserError(f"Two series get the id {name} once their parts are joined.", "Rename one without its slash.")
    return RowIds(codes, list(ids), parts)


def resolve_similar_ids(groups: RowIds, times: np.ndarray, choice: str, sheet: Sheet) -> RowIds:
    """`North` and `north.` are two series if they share a time. If they never do, they may be one, mistyped."""
    plain = list(map(plain_id, groups.ids))
    family = pd.factorize(np.array(plain, object))[0]
    if choice == "keep" or family.max() + 1 == len(plain):
        return groups
    sizes = np.bincount(groups.codes)
    head = pd.Series(sizes).groupby(family).transform("idxmax").to_numpy()  # [group]: the commonest spelling
    if choice == "merge":
        return groups.merged(head)
    rows = np.flatnonzero((np.bincount(family) > 1)[family][groups.codes])
    seen = pd.DataFrame({"family": family[groups.codes[rows]], "time": times[rows], "id": groups.codes[rows]})
    seen = seen.drop_duplicates()
    distinct = seen["family"][seen.duplicated(["family", "time"])]
    suspect = (head != np.arange(len(head))) & ~np.isin(family, distinct)
    if suspect.any():
        code = suspect.argmax()
        raise UserError(
            f"The id {groups.ids[code]!r} in {sheet.where(int(np.argmax(groups.codes == code)))} may be another "
            f"spelling of {groups.ids[head[code]]!r}.",
            "Mend it, or set data.similar_ids=merge or data.similar_ids=keep.",
        )
    return groups


def plain_id(name: str) -> str:
    """Equal for ids that may be spellings of one."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _natural(name: str) -> tuple[bool, int, str]:
    """A sort key that puts whole numbers first, with 2 before 10."""
    if name.isdecimal():
        return False, len(name), name
    return True, 0, name
