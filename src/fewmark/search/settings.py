"""Every tuned number of the search. Pictures and volumes, thorough and fast, are values of one class.

Costs and margins are in typical scores, the score of a usual left-out example. A zero switches a mechanism off, which
is how `benchmarks/ablation.py` measures each.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewmark.features.gradients import Gradients, ball
from fewmark.finders.heat_maps import HeatMapSettings
from fewmark.finders.patch import PatchSettings
from fewmark.finders.template import TemplateSettings

EXPECTED, USUAL, UNUSUAL, RARE = range(4)
"""Ranges of poses: what a box or a fixed camera suggests, the examples' own, unusual in turn or size, and in both."""


@dataclass(frozen=True, kw_only=True)
class PoseSettings:
    turn_step: float = math.radians(18)
    size_step: float = 1.16
    """Between the angles, and between the sizes, that are scanned."""
    turns: int = 10
    """Steps either way in each plane. A volume comes in the patient's frame, so it is only tilted."""
    widest: float = 2.0
    """The largest factor between an object's size and the examples'."""

    turn_cost: float = 0.06
    """Of a turn that no example came near. Among so many poses, chance matches do better."""
    mirror_cost: float = 0.14
    """Of a hand that no example had. With the turn's cost, it is what a nearly symmetric object must gain to swap."""
    place_cost: float = 0.12
    """For each log unit of squared distance from the examples' place and size in their images: the labelled face."""
    place_spread: float = 0.1
    """Of the image's sides: the least that the object is taken to wander, however alike the examples."""
    box_cost: float = 0.005
    """For each squared slack that the object's corners lie off a box's."""
    box_slack: float = 0.1
    """Of a box's diagonal: how far off its centre, and its size, commonly are."""
    fixed: float = 0.14
    """Examples whose places, in diagonals, and log sizes spread by less than this come from a fixed camera."""
    room: float = 1.35
    """An image this many times wider, in objects, than any example's may hold several."""


@dataclass(frozen=True, kw_only=True)
class ScoreLaw:
    """What scores mean across datasets. Left-out searches adjust it; with one example it is all there is."""

    lone_typical: float = 0.45
    """The usual score of a model of one example."""
    lone_radius: float = 0.044
    """Diagonals: its radius at that score."""
    lone_most: float = 1.5
    """Of that score: the highest that is believed."""
    lone_powers: tuple[float, ...] = (3.0, 0.0, 1.0)
    powers: tuple[float, ...] = (2.5, 0.0, 1.0)
    """See `Calibration`; in models of one example and of more."""
    lone_drop: float = 0.9
    """Of that score: how much worse than the others one of 17 landmarks may then match; one of many, a bit more."""
    spread: float | None = None
    """Diagonals: the spread that goes with `lone_radius`, where spreads mean the same on any dataset."""
    spread_radius: float = 2.5
    """Then, in spreads: the radius in a model of more examples, whose maps are sharper."""
    error_share: tuple[float, float, float] = (0.5, 0.4, 4)
    """A fit's mean error over its mean radius: the median, the deviation of its logarithm, and for how many left-out
    examples those count."""
    caution: float = 0.0
    """From 0 to 1: how far a few left-out errors that are below that law are doubted."""
    chance: tuple[float, float, float, float] = (0.21, 0.6, 0.28, 0.4)
    """What a wide search scores in an unrelated image: a + b / sqrt(landmarks), and its least and most."""
    chance_growth: float = 0.06
    """Background scores rise by up to this with the number of examples; measured on foreign images."""
    least: tuple[float, float, float] = (0.17, 0.32, 0.8)
    """A specimen scores at least a + b x typical, and more than chance, but need not exceed c x typical."""
    odd_size: float = 0.0
    """Typical scores that it must add for each log unit from the nearest example's size, up to twice or half that."""
    pointed_at: float = 0.72
    """Of that least score: enough where a box or a start says that there is something."""
    convincing: tuple[float, float] = (0.75, 0.04)
    """A score of a x typical, and b above the least, ends the search."""
    further_margin: float = 0.04
    """How far above both chance and the least any specimen but an image's best must score."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    name: str
    """Under which a model file refers to them."""
    stage: str = "patches"
    """Their place among a model's searches: "fast", "patches" or "network"."""
    gradients: Gradients
    patches: PatchSettings = field(default_factory=PatchSettings)
    template: TemplateSettings = field(default_factory=TemplateSettings)
    heat_maps: HeatMapSettings = field(default_factory=HeatMapSettings)
    poses: PoseSettings = field(default_factory=PoseSettings)
    scores: ScoreLaw = field(default_factory=ScoreLaw)
    margin: int = 48
    """Pixels of each pyramid level that training keeps round the landmarks."""

    ranges: tuple[tuple[int, ...], ...] = ((USUAL,), (UNUSUAL,), (RARE,))
    """The poses of each scan. The next is made only while nothing convincing has been found."""
    at_once: float = 0.9
    """A score that spares the scan, if a fit from the expected pose reaches it. With 0, that is not tried first."""
    retry: bool = False
    """Whether a fit that is not convincing goes on once more. Regressors may just not have arrived."""
    box_margin: float = 0.7
    """Diagonals beyond a box or a start that are read."""
    hasty: bool = False
    """Whether images are shrunk by skipping rows."""
    rival: float = 0.6
    """A candidate weaker than this share of the strongest is not worth a start."""
    context: float = 0.5
    """The score that the surroundings add, where the object has look-alikes beside it."""
    class_starts: bool = True
    """Whether the mean of each class of shape is a start too (Cootes & Taylor 1999, section 4.1)."""

    starts: tuple[int, ...] = (5, 2)
    """How many starts go into each level; one goes into the rest."""
    breadth: int = 3
    """How many times more, after a wide scan."""
    lead: float = 0.0
    """What a wider scan's fit must gain to turn a found object round. In noise, some turn always gains a little."""
    beam: float = math.inf
    """A start that has fallen this far behind the best is dropped."""
    same_start: float = 2.5
    same_fit: float = 0.75
    """Samples: estimates closer than this are one."""
    converged: float = 0.4
    """Samples: a level is done when a pass moves the points by less."""
    weights: tuple[float, ...] = (0.05, 0.3, 1.0, 1.0)
    """Of each level's observations in the answer."""
    loosenings: tuple[float, ...] = (4.0, 40.0)
    """Values of `Search.looseness` that left-out examples try. A model of one example takes the first."""
    loosest: tuple[float, ...] = (3.0, 1.0, math.inf, math.inf)
    """The most of it under which each level is searched; 1 for any further. The first must reach a part that has moved
    far, and the second drops what clutter drew away."""
    loose_allowance: float = 1.03
    """Of the left-out error under the model's own variance: the most that a looser one may give."""
    regressions: tuple[tuple[int, int, int], ...] = ()
    """In place of the patch detectors: the level, the most landmarks and the most passes of each step."""
    most_patches: float = math.inf
    """Those steps end before the one that would describe more patches than this, in all."""
    modes: int | None = None
    """Condition on only this many modes."""
    sure_of_pose: float = 0.9
    """Below this score, a volume is also searched in the poses that its edges suggest."""

    reflect: bool = True
    """Whether a fit is also tried as its own mirror image, as which a nearly symmetric object can match well."""
    reflection_pace: float = 0.88
    """That is given up below this share of what the fit itself had scored by the same level."""
    swap_hands: bool = True
    """Whether that may replace it, or only cast doubt on it."""
    close_call: float = 0.04
    """Hands that are closer than this leave the side in doubt."""
    faint: float = 0.45
    """Of the strongest candidate: where there is room for more specimens, those down to this are tried."""
    further: float = 0.7
    """Of the best specimen's score: the least for another."""
    pace: float = 0.55
    """Of what the best specimen scored by the same level: below this, another is given up."""
    misses: int = 3
    """Places in a row that may hold nothing before the search for more specimens ends."""

    fast: "Settings | None" = None
    """Those of the fast search with the same finders."""

    @property
    def exhaustive(self) -> bool:
        return RARE in self.ranges[-1]


def _with_fast(settings: Settings, **own: Any) -> Settings:
    """The fast search keeps to the usual poses, and hands over to the thorough one if they are not convincing."""
    fast = replace(
        settings,
        stage="fast",
        scores=ScoreLaw(
            lone_typical=0.315,
            lone_most=1.0,
            chance_growth=-0.08,
            least=(0.0, 0.74, 0.8),  # a leaf that lies end for end scores up to 0.72, in a box too
            pointed_at=1.0,
            convincing=(0.0, 0.0),
        ),
        ranges=((USUAL,),),
        at_once=0.75,
        retry=True,
        box_margin=0.2,
        hasty=True,
        class_starts=False,
        reflection_pace=0.0,  # a regressor's early steps do not tell how it will end
        swap_hands=False,
        close_call=0.1,
        **own,
    )
    return replace(settings, fast=fast)


_ANGLES = np.arange(8) * np.pi / 4
_COMPASS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)

PICTURES = _with_fast(
    Settings(
        name="pictures",
        gradients=Gradients(ball(3.3, 2), _COMPASS, polarity=0.7),
        scores=ScoreLaw(powers=(1.2, 1.0, 0.6), caution=0.3, chance_growth=0.11),
        lead=0.1,
    ),
    starts=(3, 3, 2),
    regressions=((0, 11, 1), (0, 13, 1), (1, 16, 1), (1, 20, 1), (2, 32, 1), (3, 32, 1)),
    most_patches=100,
    modes=20,
)

VOLUMES = _with_fast(
    Settings(
        name="volumes",
        gradients=Gradients(ball(2.0, 3), np.vstack([np.eye(3), -np.eye(3)]).astype(np.float32), brightness=0.02),
        patches=PatchSettings(
            levels=(24, 40, 64, 100, 160),
            least_levels=3,
            reach=2,
            fine_reach=2,
            first_reach=3,
            gap=2.0,
            most_patches=200,
            copies=30,
            spots=9,
            scatter=1.6,
            bump=1.2,
            jitter=0.07,
            ridge=0.15,
            shared=1.0,
            trust=3.0,
            fine_passes=2,
        ),
        template=TemplateSettings(level=14, margin=1.8, reach=4, context_level=8, context_radius=3.3),
        poses=PoseSettings(turns=2, widest=1.25),
        scores=ScoreLaw(chance=(0.21, 0.6, 0.24, 0.4)),  # a dense surface scores about 0.2 in a foreign volume
        margin=20,
        ranges=((USUAL,), (UNUSUAL, RARE)),  # each size of a large volume is then described only once more
        starts=(4, 2),
        weights=(0.5, 1.0, 1.0, 1.0, 1.0),
        loosenings=(3.0, 30.0),
        loosest=(),
    ),
    starts=(2, 1),
    regressions=((0, 24, 3), (1, 48, 2), (2, 100, 2)),
    modes=32,
)

MESHES = replace(
    VOLUMES,
    name="meshes",
    patches=replace(VOLUMES.patches, ridge=0.06, shared=0.25, trust=30.0, gap=0.2, copies=80),
    scores=ScoreLaw(
        lone_typical=0.5,
        lone_radius=0.05,
        lone_powers=(7.0, 0.0, 1.0),
        powers=(4.0, 0.0, 1.0),
        chance=(0.33, 0.0, 0.33, 0.33),
        chance_growth=0.0,
    ),
    poses=PoseSettings(turn_cost=0.0, place_cost=0.0, mirror_cost=0.05),
    ranges=((USUAL, UNUSUAL, RARE),),
    box_margin=0.4,
    reflect=False,
    fast=None,
)
"""A surface has no noise, so patches are trusted far more. A scan's pose and unit say nothing."""

NETWORK = replace(
    PICTURES,
    name="network",
    stage="network",
    scores=ScoreLaw(
        lone_radius=0.066,
        spread=0.04,
        lone_powers=(0.0, 0.0, 1.0),
        powers=(0.0, 0.0, 1.0),
        lone_drop=0.75,
        error_share=(0.4, 0.4, 20),
        chance=(0.11, 0.13, 0.135, 0.18),
        chance_growth=0.11,
        least=(0.125, 0.26, math.inf),
        odd_size=0.6,
        further_margin=0.12,
    ),
    ranges=((USUAL, UNUSUAL, RARE),),
    at_once=0.0,
    rival=0.5,
    class_starts=False,
    starts=(12, 3),
    beam=0.2,
    same_start=1.0,
    same_fit=1.0,
    pace=0.7,
    weights=(0.06, 0.3, 0.25, 0.3, 1.0, 1.0, 1.0),
    loosenings=(3.0, 30.0),
    loosest=(),
    reflect=False,
    misses=1,
    fast=None,
)
"""An overview and two close-ups guide the patches. One scan serves all poses, since the network's pass is the cost."""

NAMED = {settings.name: settings for settings in (PICTURES, VOLUMES, MESHES, NETWORK)}
