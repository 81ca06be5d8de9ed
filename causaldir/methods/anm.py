"""The additive-noise test of R's janusplot (Hoyer et al. 2009)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from causaldir.core.errors import ArgumentError, DataError
from causaldir.core.evidence import NOT_RESULT_KEY, Evidence
from causaldir.core.messages import Caveat
from causaldir.core.method import Method, MethodMetadata
from causaldir.core.r_random import RRandomStream
from causaldir.core.regressor import Fit
from causaldir.core.sample import Sample
from causaldir.core.threads import ThreadPool, create_thread_pool
from causaldir.core.validation import (
    MAX_DRAWS,
    check_draw_count,
    check_fraction,
    check_integer,
    check_option,
    check_workers,
    compute_max_draws,
)
from causaldir.core.verdicts import ReasonCode, Verdict
from causaldir.diagnostics.scales import infer_scale
from causaldir.independence.determinism import is_deterministic
from causaldir.independence.hsic.bandwidth import compute_median_distance
from causaldir.independence.hsic.kernels import Kernel
from causaldir.independence.hsic.statistic import HsicStatistic
from causaldir.methods.cross_check import is_supported_by_default
from causaldir.methods.regressors import RegressionOptions, RegressorPair
from causaldir.regression.lack_of_fit import check_basis_dimension
from causaldir.regression.linear_gaussian import (
    GAUSSIAN_ALPHA,
    LINEAR_TOL,
    MAX_SHAPIRO_ROWS,
    compute_fit_curvature,
    compute_shapiro_pvalue,
    is_linear_gaussian,
    is_noiseless,
)
from causaldir.regression.settings import MGCV_DEFAULT
from causaldir.regression.smoothing_search import CRITERIA

FAST_REML = "fREML"  # the name in mgcv's `bam`, for another algorithm with the same criterion

# With more rows one test occupies the whole pool, and two concurrent tests double the memory.
_MAX_CONCURRENT_TEST_ROWS = 4000


@dataclass(frozen=True, kw_only=True, eq=False)
class AnmEvidence(Evidence):
    """Evidence from two HSIC tests, with no score. If a fit is exact, the tests are None too."""

    p_forward: float | None
    p_reverse: float | None
    edf_forward: float | None
    edf_reverse: float | None
    curvature_forward: float
    curvature_reverse: float
    asymmetry: float | None
    normality_p: dict[str, float]
    linear_gaussian: bool


@dataclass
class Anm(Method, RegressionOptions):
    """Fits both directions, and tests each fit's residuals for independence of its predictor."""

    metadata = MethodMetadata(
        "Additive-noise direction test (HSIC, permutation)", "additive noise", "HSIC"
    )
    default_rule = "independence"
    default_alpha = 0.05
    has_score = False
    needs_identifiability = False  # R's test has its own criteria

    criterion: str | None = None
    n_permutations: int = 500
    linear_tol: float = LINEAR_TOL
    gaussian_alpha: float = GAUSSIAN_ALPHA
    n_jobs: int | None = field(default=None, metadata=NOT_RESULT_KEY)
    """The number of threads; by default, one per core."""

    def __post_init__(self) -> None:
        self.criterion = read_criterion("criterion", self.criterion)
        self.n_permutations = check_integer("n_permutations", self.n_permutations, 99, MAX_DRAWS)
        self.linear_tol = check_fraction("linear_tol", self.linear_tol)
        self.gaussian_alpha = check_fraction("gaussian_alpha", self.gaussian_alpha)
        if self.n_jobs is not None:
            self.n_jobs = check_workers(self.n_jobs, False).worker_count

    def is_randomized(self, sample: Sample) -> bool:
        return True

    def with_resolution(self, draw_count: int, p_value: float, row_count: int) -> Self | None:
        draw_count = min(draw_count, compute_max_draws(row_count))
        if p_value != 1 / (self.n_permutations + 1) or draw_count <= self.n_permutations:
            return None
        return replace(self, n_permutations=draw_count)

    def find_caveats(
        self, evidence: AnmEvidence, sample: Sample, reason_code: ReasonCode, check: bool
    ) -> list[str]:
        """Warn of a response whose scale rules out additive noise, so that the test rejects."""
        if not check or reason_code == ReasonCode.DETERMINISTIC:
            return []
        caveats: list[str] = []
        for response, opposite, rejecting_code in (
            (sample.response, Verdict.REVERSE, ReasonCode.REVERSE_ONLY),
            (sample.predictor, Verdict.FORWARD, ReasonCode.FORWARD_ONLY),
        ):
            scale = infer_scale(response)
            # Any column between 0 and 1 looks like a proportion, so require a suspect rejection.
            is_rejected = reason_code in (rejecting_code, ReasonCode.NEITHER_INDEPENDENT)
            if scale == "proportion" and (
                not is_rejected or is_supported_by_default(sample, opposite)
            ):
                continue
            if scale:
                caveats.append(
                    Caveat(
                        f"{response.name!r} looks like a {scale}. As an effect it cannot have "
                        "additive noise, so this test tends to take it for the cause. orient() "
                        "allows for that."
                    )
                )
        return caveats

    def compute_evidence(self, sample: Sample, seed: int) -> AnmEvidence:
        check_draw_count("n_permutations", self.n_permutations, sample.n)
        criterion, orientations = str(self.criterion), sample.orientations
        if sample.covariates and sample.covariates.smooths and criterion not in ("REML", "ML"):
            raise ArgumentError(
                f'With a smooth in `adjust`, use "REML" or "ML", not "{criterion}".'
            )
        selection = self.select_regressors(sample, seed, MGCV_DEFAULT, criterion=criterion)

        with create_thread_pool(self.n_jobs) as pool:
            # A search over several smooths can be long, and Ctrl-C reaches only this thread.
            is_serial = sample.covariates and sample.covariates.smooths
            map_function = pool.select_map(0 if is_serial else sample.n)
            fits = list(
                map_function(
                    lambda regressor, oriented: regressor.fit(oriented),
                    selection.regressors,
                    orientations,
                )
            )
            is_exact = list(map(is_noiseless, fits, orientations))
            tests = []
            if not any(is_exact):
                tests = [self._start_test(fits[i], orientations[i], seed + i, pool) for i in (0, 1)]
            elif self.regressor is not None and not is_deterministic(sample):
                raise DataError(
                    "`regressor` interpolates the data, so its residuals are zero. Increase its "
                    "regularisation, as with larger leaves or more neighbours."
                )
            curvatures = list(map(compute_fit_curvature, fits, orientations))
            normality = {
                "x": sample.predictor.get_or_compute(compute_shapiro_pvalue),
                "y": sample.response.get_or_compute(compute_shapiro_pvalue),
            }
            for i, key in enumerate(("residuals_forward", "residuals_reverse")):
                normality[key] = 0.0 if is_exact[i] else compute_shapiro_pvalue(fits[i].residuals)
            hsic_forward = hsic_reverse = p_forward = p_reverse = None
            if tests:
                (hsic_forward, wait_for_forward), (hsic_reverse, wait_for_reverse) = tests
                # The pool's threads start with the forward test, so this thread takes the other.
                p_reverse = wait_for_reverse()
                p_forward = wait_for_forward()

        settings = self.get_options() | selection.settings
        if not selection.smooths:
            settings["criterion"] = None
        return AnmEvidence(
            score=None,
            statistic_forward=hsic_forward,
            statistic_reverse=hsic_reverse,
            p_forward=p_forward,
            p_reverse=p_reverse,
            edf_forward=fits[0].edf,
            edf_reverse=fits[1].edf,
            curvature_forward=curvatures[0],
            curvature_reverse=curvatures[1],
            asymmetry=compute_asymmetry_index(fits[0].edf, fits[1].edf),
            normality_p=normality,
            linear_gaussian=is_linear_gaussian(
                curvatures, [*normality.values()], self.linear_tol, self.gaussian_alpha
            ),
            regressors=selection.regressors,
            settings=settings,
            notes=_collect_notes(sample, selection, fits, any(is_exact)),
        )

    def _start_test(
        self, fit: Fit, sample: Sample, seed: int, pool: ThreadPool
    ) -> tuple[float, Callable[[], float]]:
        """Start the HSIC test on `pool`. Return its statistic, and a blocking p-value function."""
        stream = RRandomStream.from_seed(seed)
        residuals, predictor = fit.residuals[:, None], sample.predictor.values[:, None]
        kernels = (
            Kernel(bandwidth=compute_median_distance(residuals, stream)),
            Kernel(bandwidth=compute_median_distance(predictor, stream)),
        )
        test = HsicStatistic(residuals, predictor, kernels, sample.sampling, pool)
        wait_for_pvalue = test.start_test(stream, self.n_permutations)
        if sample.n <= _MAX_CONCURRENT_TEST_ROWS:
            return test.statistic, wait_for_pvalue
        pvalue = wait_for_pvalue()
        return test.statistic, lambda: pvalue


def read_criterion(name: str, value: object) -> str:
    """Validate `value` as mgcv's smoothing criterion (its `method`), for the argument `name`."""
    if value is None or (isinstance(value, str) and value in ("auto", "default", FAST_REML)):
        return "REML"
    return check_option(name, value, CRITERIA)


def compute_asymmetry_index(edf_forward: float | None, edf_reverse: float | None) -> float | None:
    """Compute janusplot's asymmetry index: the relative difference between the two edf."""
    if edf_forward is None or edf_reverse is None:
        return None
    return abs(edf_forward - edf_reverse) / (edf_forward + edf_reverse or 1)


def _collect_notes(
    sample: Sample, selection: RegressorPair, fits: list[Fit], has_exact_fit: bool
) -> tuple[str, ...]:
    """Collect the notes on the smooths of `selection`, their `fits` and the normality tests."""
    notes = [*selection.notes]
    for smooth, variable, fit in zip(selection.smooths, sample.variables, fits, strict=False):
        notes += smooth.find_caveats(variable)
        if fit.edf is not None and not has_exact_fit:
            name, levels = variable.name, variable.levels
            notes += check_basis_dimension(
                name, levels, fit.partial_residuals, fit.residuals, smooth.k, fit.edf
            )
    if sample.n > MAX_SHAPIRO_ROWS:
        notes.append(
            f"Normality was tested on {MAX_SHAPIRO_ROWS:,} evenly spaced rows, the most that the "
            "Shapiro-Wilk test takes. The fits and the HSIC tests use every row."
        )
    return tuple(notes)
