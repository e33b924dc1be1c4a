"""What a finished result is shown from, and its inputs beside noisy copies. This loads no plotting library."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from noisecert.pictures import preview
from noisecert.schemas import counterexample
from noisecert.schemas.base import Floats
from noisecert.schemas.breakdown.ranking import Ranking
from noisecert.schemas.column_kinds import Kinds
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.model import ModelDescription, ModelOptions
from noisecert.schemas.noise import Noise
from noisecert.schemas.overall import Overall
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.results import Provenance, Row, Summary
from noisecert.schemas.samples import Failure, Preview, WeakInput
from noisecert.schemas.subject import Subject


@dataclass(frozen=True)
class Evidence:
    """All that a report is made from."""

    name: str
    """What the report calls the model."""
    model: ModelDescription
    model_options: ModelOptions
    request: CertifyOptions
    provenance: Provenance
    summary: Sequence[Summary]
    rows: Iterable[Row]
    input_at: Callable[[int], Floats]
    failure: Failure | None
    notes: Sequence[str]
    classes: Mapping[str, int]
    facts: Mapping[str, str] = field(default_factory=dict)
    """More lines for the record, such as a job's id."""
    subject: Subject | None = None
    noise: Noise | None = None
    """The request's noise as it was planned, which has lists in place of column names. By default it is the same."""
    overall: Sequence[Overall] | None = None
    """The answer, if it is for the whole data set. There are then no rows and no summary."""
    rankings: Sequence[Ranking] | None = None
    counterexample_at: Callable[[int, Row], counterexample.WholeCounterexample] | None = None
    """Fetches the counterexample of the row with this number, where stored rows leave a large one out."""
    kinds: Kinds | None = None
    """What each column of a table is, as the inputs were fitted to the model."""

    @property
    def planned_noise(self) -> Noise:
        return self.noise or self.request.noise

    def beside(self, number: int, moved: Floats) -> Preview:
        """Shows a point beside the clean input with this number."""
        columns = self.subject.columns if self.subject else []
        return preview(self.input_at(number), moved, self.model.input_shape, columns, self.kinds)

    def under_noise(self, rows: Iterable[Row]) -> list[WeakInput]:
        """Shows each row's input beside one draw of the noise at that row's own size. The draws are seeded."""
        planned = self.planned_noise
        noise = FittedNoise(planned, self.model.input_shape, kinds=self.kinds) if planned.can_be_drawn else None

        def shown(row: Row) -> WeakInput:
            x = self.input_at(row.input)
            if noise is None or row.epsilon is None:
                return WeakInput(row=row, sample=self.beside(row.input, x), is_noisy=False)
            noisy = noise.of_inputs(row.input).noisy(x, row.epsilon, np.random.default_rng(row.input))[0]
            return WeakInput(row=row, sample=self.beside(row.input, noisy), is_noisy=True)

        return [shown(row) for row in rows]
