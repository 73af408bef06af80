"""The form that best predicts the largest runs from the others."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.fitting.forecast import Forecast
from scaling.laws.fitting.forms import FORMS, Logs
from scaling.laws.fitting.last_value import LastValue
from scaling.laws.fitting.law import FEWER_REFITS, Law, fit_law
from scaling.laws.fitting.runs import Runs, log_scale
from scaling.laws.fitting.search import Objective

_TIE = 1e-5  # of two errors this close, the simpler form's wins
_OUTLIER = 5  # times the median residual
_NEGLIGIBLE = 0.01  # a share of the blend


class Choice(Forecast):
    """`law` is the law of least held-out error.

    A few held-out runs cannot rank close candidates, so predictions at and beyond the largest sizes blend
    them all, each with a share by the inverse square of that error. The intervals thereby cover the choice
    of form too. Along one size, the last value is a candidate as well. At smaller sizes, predictions come
    from the law that lies closest to the runs.
    """

    def __init__(self, laws: list[Law]) -> None:
        errors = np.array([law.held_out_error for law in laws], float) + _TIE
        self.laws, self.law = laws, laws[np.argmax(errors <= errors.min() + _TIE)]
        self.form, self.runs = laws[-1].form, self.law.runs
        self.candidates: list[Law | LastValue] = [*laws]
        if "x" in self.runs.sizes:
            self.candidates.append(LastValue(self.runs, self.law.refits))
        self.shares = _shares(self.candidates)
        errors = [law.error / np.sqrt(law.freedom) if not law.emphasis else np.inf for law in laws]
        self._closest = np.arange(len(self.candidates)) == np.argmin(errors)

    def possible_losses(self, logs: Logs, scatter: bool = True) -> Float[np.ndarray, "1+refits sizes"]:
        if "unique_tokens" in self.form.sizes and np.any(logs["unique_tokens"] < logs["tokens"] - 1e-9):
            return self.laws[-1].possible_losses(logs, scatter)  # no other knows what repeats cost
        scale, rows = np.atleast_2d(log_scale(logs)), 1 + self.law.refits
        turn, before = np.linspace(0, 1 - 1e-9, rows)[:, None], np.zeros(())
        shares = self._shares_at(scale)
        estimate, draws = self._correction(scale[:1]) ** np.sum(shares[: len(self.laws)], 0)[:1], np.zeros(())
        for law, share in zip(self.candidates, shares, strict=True):
            if share.any():
                losses = law.possible_losses(logs, scatter)
                estimate = estimate * losses[:1] ** share[:1]
                draws, before = np.where(turn >= before, losses, draws), before + share
        return np.vstack([estimate, draws[1:]])

    def _shares_at(self, scale: np.ndarray) -> list[np.ndarray]:
        known, largest = self.runs.scale, self.runs.largest()
        far = np.interp(scale, [known[~largest].max(), known[largest].min()], [0, 1])
        return [
            far * share + (1 - far) * near for share, near in zip(self.shares, self._closest, strict=True)
        ]

    def _correction(self, scale: np.ndarray) -> np.ndarray:
        """Where a curve's residuals are autocorrelated, the last of them is expected to persist a while."""
        if "x" not in self.runs.sizes:
            return np.ones(())
        runs = self.runs
        fitted = _shares(self.laws) @ np.log([law(**runs.sizes) for law in self.laws])
        residuals = np.bincount(runs.point, np.log(runs.loss) - fitted) / np.bincount(runs.point)
        autocorrelation = 1 - np.sum(np.diff(residuals) ** 2) / (
            2 * len(residuals) * np.var(residuals) + 1e-30
        )
        last = np.clip(residuals[-1], *(np.array([-_OUTLIER, _OUTLIER]) * np.median(np.abs(residuals))))
        before, end = np.unique(runs.scale)[-2:]
        lasting = np.interp(scale, [before, *(end + np.log([1, 4, 100]))], [0, 1, 1, 0])
        return np.exp(max(autocorrelation, 0) * last * lasting)


def _shares(candidates: Sequence[Law | LastValue]) -> np.ndarray:
    errors = np.array([one.held_out_error for one in candidates], float) + _TIE
    shares = errors**-2 / np.sum(errors**-2)
    shares[shares < _NEGLIGIBLE] = 0
    return shares / shares.sum()


def choose_law(
    runs: Runs,
    *,
    objective: Objective = "huber",
    fixed: Mapping[str, float] | None = None,
    refits: int = FEWER_REFITS,
) -> Choice:
    """Try each form of the runs' sizes without the largest fifth of them. The winner is then fitted to all.

    A curve often changes its slope along the way, so the power law with a floor enters a second time,
    with each run weighed by its size.
    """
    fixed = fixed or {}
    refits = min(refits, FEWER_REFITS)
    forms = [f for f in FORMS.values() if set(f.sizes) <= set(runs.sizes) and set(fixed) <= set(f.parameters)]
    if fixed and not forms:
        raise InputError(f"No law of these sizes has the parameters {', '.join(fixed)}.")
    laws, refusals = [], []
    for form, emphasis in [(form, 0) for form in forms] + [(f, 1) for f in forms if f.name == "power-floor"]:
        try:
            laws.append(
                fit_law(form.name, runs, objective=objective, fixed=fixed, emphasis=emphasis, refits=refits)
            )
        except InputError as refusal:
            refusals.append(refusal)
    if not laws:
        raise refusals[0] if refusals else InputError("A law needs x, or params and tokens.")
    if not (candidates := [law for law in laws if law.held_out_error is not None]):
        raise InputError(
            f"{runs.points} distinct sizes are too few to hold out the largest and choose a law. "
            f"Add sizes, or name a law, such as {laws[0].form.name}."
        )
    return Choice(candidates)
