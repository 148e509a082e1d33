"""What reading left out, settled or found doubtful."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Example:
    file: str
    line: int  # in a source without lines, the row, from 1
    value: str | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + ("" if self.value is None else f" {self.value!r}")


@dataclass
class Skipped:
    count: int = 0  # of rows
    visits: float = 0  # their counts summed, where the source has counts
    examples: list[Example] = field(default_factory=list)

    def __str__(self) -> str:
        more = f" of {counted(self.visits, 'visit')}" if self.visits > self.count else ""
        return counted(self.count, "row") + more


@dataclass
class ReadingReport:
    layout: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # ours to the source's
    skipped: dict[str, Skipped] = field(default_factory=dict)  # by reason
    conflicts: dict[str, int] = field(default_factory=dict)  # POIs with several of something
    notes: list[str] = field(default_factory=list)

    def warnings(self, examples: int = 1) -> list[str]:
        skips = [
            f"Skipped {skipped}: {reason} ({', '.join(map(str, skipped.examples[:examples]))})."
            for reason, skipped in self.skipped.items()
        ]
        conflicts = [
            f"Kept the most frequent of several {what} for {counted(count, 'POI')}."
            for what, count in self.conflicts.items()
        ]
        return [*skips, *conflicts, *dict.fromkeys(self.notes)]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
