"""The report of what reading skipped, resolved or found suspicious."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Example:
    """The location and the offending value of one skipped row."""

    file: str
    line: int  # or the row number, from 1, in a source without lines
    value: str | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + ("" if self.value is None else f" {self.value!r}")


@dataclass
class Skipped:
    """The rows that were skipped for one reason."""

    count: int = 0  # the number of rows
    visits: float = 0  # the sum of their counts, if the source has counts
    examples: list[Example] = field(default_factory=list)

    def __str__(self) -> str:
        more = f" of {counted(self.visits, 'visit')}" if self.visits > self.count else ""
        return counted(self.count, "row") + more


@dataclass
class ReadingReport:
    layout: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # the source's name for each role
    skipped: dict[str, Skipped] = field(default_factory=dict)  # by reason
    conflicts: dict[str, int] = field(default_factory=dict)  # POIs with conflicting values
    notes: list[str] = field(default_factory=list)
    feedback: list[str] = field(default_factory=list)  # how ratings and event types were read

    def warnings(self, examples: int = 1) -> list[str]:
        """Return the report as sentences, quoting up to `examples` rows for each reason."""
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
