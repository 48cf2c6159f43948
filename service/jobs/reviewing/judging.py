"""Giving and taking back verdicts, so that none overwrites what its analyst has not seen."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from urlsift.service.findings.finding import Finding
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.review.scopes import new_verdict
from urlsift.service.findings.verdicts import Label, Verdict, finding_of, in_force
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.review.verdicts import Histories


@dataclass
class Amended:
    """What came of one call. Nothing was done to the findings that are `stale` or `refused`."""

    verdicts: list[Verdict] = field(default_factory=list)  # given, withdrawn or restored
    stale: list[Finding] = field(default_factory=list)  # changed since the analyst saw them
    refused: list[str] = field(default_factory=list)  # ids whose verdict is somebody else's

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(verdict.id for verdict in self.verdicts))


@dataclass(frozen=True)
class Judging:
    """One analyst's hand. `revisions` holds, by finding id, the revisions that the analyst saw."""

    reviews: Reviews
    analyst: str
    is_admin: bool = False

    def give(
        self, ids: Collection[str], label: Label, note: str | None, revisions: Mapping[str, str]
    ) -> Amended:
        """Judge what these findings hold now. With no note, each keeps its own."""

        def change(histories: Histories) -> Amended:
            done = Amended()
            for review, finding in self._unchanged(ids, revisions, done).values():
                history = histories[finding["id"]]
                done.verdicts.append(self._add(history, review, finding, label, note))
            return done

        return self.reviews.verdicts.amend(ids, change)

    def clear(self, ids: Collection[str], revisions: Mapping[str, str]) -> Amended:
        """Withdraw the analyst's own verdicts on these findings. An admin with none withdraws all.

        A finding that another finding's verdict covers is released from it, and the rest of that
        verdict stands.
        """

        def change(histories: Histories) -> Amended:
            done = Amended()
            found = self._unchanged(ids, revisions, done)
            stale = {finding["id"] for finding in done.stale}
            for name in (name for name in histories if name not in stale):
                history = histories[name]
                standing = [one for one in history if one.verdict and not one.withdrawn_at]
                own = [one for one in standing if one.by == self.analyst]
                if standing and (own or self.is_admin):
                    done.verdicts += [self._withdraw(history, one) for one in own or standing]
                elif standing:
                    done.refused.append(name)
                elif name in found and found[name][1]["covered_by"]:
                    done.verdicts.append(self._add(history, *found[name], None, ""))
            return done

        return self.reviews.verdicts.amend(ids, change)

    def undo(self, entries: Collection[str]) -> Amended:
        """Withdraw these entries, if they are the analyst's own."""

        def undo_one(history: list[Verdict], verdict: Verdict, done: Amended) -> None:
            if verdict.by != self.analyst:
                done.refused.append(verdict.id)
            elif not verdict.withdrawn_at:
                done.verdicts.append(self._withdraw(history, verdict))

        return self._each(entries, undo_one)

    def restore(self, entries: Collection[str]) -> Amended:
        """Take back what the analyst's `clear` did to these entries."""

        def restore_one(history: list[Verdict], verdict: Verdict, done: Amended) -> None:
            if (verdict.withdrawn_by or verdict.by) != self.analyst:
                done.refused.append(verdict.id)
            elif verdict.withdrawn_at:
                done.verdicts.append(_replace(history, verdict, None, None))
            elif verdict.verdict is None:
                done.verdicts.append(self._withdraw(history, verdict))

        return self._each(entries, restore_one)

    def _each(
        self, entries: Collection[str], act: Callable[[list[Verdict], Verdict, Amended], None]
    ) -> Amended:
        wanted = set(entries)

        def change(histories: Histories) -> Amended:
            done = Amended()
            for history in histories.values():
                for verdict in [one for one in history if one.entry in wanted]:
                    act(history, verdict, done)
            return done

        return self.reviews.verdicts.amend([*map(finding_of, entries)], change)

    def _unchanged(
        self, ids: Collection[str], revisions: Mapping[str, str], done: Amended
    ) -> dict[str, tuple[Review, Finding]]:
        found = {}
        for review, finding in self.reviews.find(ids):
            if revisions.get(finding["id"], finding["revision"]) == finding["revision"]:
                found[finding["id"]] = review, finding
            else:
                done.stale.append(finding)
        return found

    def _add(
        self,
        history: list[Verdict],
        review: Review,
        finding: Finding,
        label: Label | None,
        note: str | None,
    ) -> Verdict:
        held, before = review.sightings(finding["id"]), in_force(history)
        verdict = new_verdict(finding, held, label, self.analyst, len(history) + 1)
        if before and note in (None, before.note):
            verdict.note, verdict.note_by = before.note, before.note_by
        elif note:
            verdict.note, verdict.note_by = note, self.analyst
        history.append(verdict)
        return verdict

    def _withdraw(self, history: list[Verdict], verdict: Verdict) -> Verdict:
        return _replace(history, verdict, self.analyst, datetime.now(UTC))


def _replace(history: list[Verdict], old: Verdict, by: str | None, at: datetime | None) -> Verdict:
    new = old.model_copy(update={"withdrawn_by": by, "withdrawn_at": at})
    history[history.index(old)] = new
    return new
