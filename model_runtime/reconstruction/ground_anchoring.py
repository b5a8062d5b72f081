"""The depth of standing things, from their contacts with the ground, their normals and the network's depth.

The network pulls narrow things towards their background, and the lower edge of a sign or a car looks like a contact
although it overhangs the ground. So every contact is an upper bound on depth, but only a thing's nearest ones attract.
A distance is the log of a position's component along the camera's heading, which is constant up an upright thing.
"""

from dataclasses import dataclass, replace

import numpy as np

from .grid_filters import dilate_grid, erode_grid
from .segment_graph import Links, Segments, propagate_minimum, split_segments
from .surface_grid import SurfaceGrid, compute_plane_log_depth, compute_unexplained_steps, move_surfaces

# In log depth.
_SEGMENT_STEP = 0.05
_LINK_STEP = 0.05
"""The unexplained step at which the continuity between neighbours is a quarter."""
_MAX_LINK_CORRECTION = 0.08
_NARROW_PROMINENCE = (0.08, 0.2)
"""The range of a thing's lead over its background on both sides, over which it comes to count as narrow."""
_CONTACT_GAP = 0.3
"""The distance in front of the ground at which a contact has a weight of 1/e."""
_OVERHANG_GAP = 0.06
"""The distance behind its thing's nearest contact at which a contact has that weight."""
_CONTACT_PIXEL_STEP = 0.01
_SLACK_PER_LINK = 0.008
_SIDEWAYS_SLACK = 0.04
"""For each link. It keeps a pull from running along a kerb that passes behind a person."""
_MAX_SIDEWAYS_STEP = 0.1
_MAX_UPWARD_STEP = (0.25, 0.6)
_MAX_PULL = (0.45, 0.8)
"""Like `_MAX_UPWARD_STEP`, at each end of `_DISTANT_PROMINENCE`: a farther background displaces a part more."""
_DISTANT_PROMINENCE = (0.6, 1.6)
_MAX_PUSH = 0.2
_UNSUPPORTED_SLACK = 0.8

_NARROW_RADII = (0.035, 0.08)
"""Fractions of the image's long side: about half the width of a head and of a body."""
_CONTACT_PROBE_HEIGHT = 3
"""In pixels. A thing's depth is read this far above its contact, where the ground is no longer blurred into it."""
_MIN_ATTACHED_CONTINUITY = 0.15
_REWEIGHTING_COUNT = 3
_NORMAL_STEP_SHARE = 0.6
_SLOPE_NORMAL_Z = (0.3, 0.7)
"""A normal below this range is taken to be horizontal, and one above it is kept."""
_MIN_INCIDENCE = 0.05
_MIN_FORWARD_COMPONENT = 0.2
_NARROW_STIFFNESS = 2.0
_PRIOR_WEIGHT = 0.002
_ANCHORED_ERROR_FACTOR = 0.35


@dataclass(frozen=True)
class _Parts:
    """The S segments of the standing pixels.

    Attributes:
        distances: (S,) as the network predicts them.
        prominence: (2, S) the lead in log depth over what lies on both sides, within each of `_NARROW_RADII`.
        narrowness: (2, S) the same in [0, 1].
    """

    segments: Segments
    distances: np.ndarray
    prominence: np.ndarray
    narrowness: np.ndarray


@dataclass(frozen=True)
class _Borders:
    """The (P,) pairs of adjacent pixels in different segments. `first` is the upper or left one's segment.

    Attributes:
        steps: The absolute difference between the two pixels' log depths.
        continuity: In [0, 1].
        narrowness: Of the wider segment: 1 on a post, a rail or a head, 0.5 on a body, and 0 on anything wider.
        normal_steps: The distance of `second` less that of `first`, as their normals imply it.
        levelness: Of the segment that faces up more, in [0, 1].
    """

    first: np.ndarray
    second: np.ndarray
    is_vertical: np.ndarray
    steps: np.ndarray
    continuity: np.ndarray
    narrowness: np.ndarray
    normal_steps: np.ndarray
    levelness: np.ndarray


@dataclass(frozen=True)
class _Contacts:
    """The (C,) points where the ground is visible just below a standing thing.

    Attributes:
        gaps: The log depth by which the thing is in front of the ground there.
        weights: Of the upper bound.
        attraction: The factor on the weight while the thing is in front.
    """

    segments: np.ndarray
    gaps: np.ndarray
    weights: np.ndarray
    attraction: np.ndarray


def _compute_log_forward(rays: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(rays[..., 1], _MIN_FORWARD_COMPONENT))


def _split_parts(grid: SurfaceGrid) -> _Parts:
    segments = split_segments(grid.is_standing, grid.log_depth, _SEGMENT_STEP)
    radii = [round(fraction * max(grid.log_depth.shape)) for fraction in _NARROW_RADII]
    backgrounds = [erode_grid(dilate_grid(grid.log_depth, radius), radius) for radius in radii]
    prominence = np.stack([segments.compute_means(background - grid.log_depth) for background in backgrounds])
    distances = segments.compute_means(grid.log_depth + _compute_log_forward(grid.rays))
    return _Parts(segments, distances, prominence, np.interp(prominence, _NARROW_PROMINENCE, (0, 1)))


def _measure_continuity(grid: SurfaceGrid) -> list[np.ndarray]:
    """Return two (rows, columns) maps in [0, 1]: from each pixel to the next one down, and to the next one right."""
    is_standing = grid.is_standing
    is_linked = (is_standing[:-1] & is_standing[1:], is_standing[:, :-1] & is_standing[:, 1:])
    return [
        np.pad(is_linked[axis] / (1 + (compute_unexplained_steps(grid, axis) / _LINK_STEP) ** 2) ** 2, widths)
        for axis, widths in enumerate(([(0, 1), (0, 0)], [(0, 0), (0, 1)]))
    ]


def _find_borders(grid: SurfaceGrid, parts: _Parts, continuity: list[np.ndarray]) -> _Borders:
    segments = parts.segments
    first_pixels, second_pixels = segments.find_borders(grid.is_standing)
    first = segments.labels.take(first_pixels)
    second = segments.labels.take(second_pixels)
    narrowness = np.minimum(parts.narrowness.mean(0)[first], parts.narrowness.mean(0)[second])
    rays, normals = (
        np.stack([segments.compute_means(vectors[..., axis]) for axis in range(3)], 1)
        for vectors in (grid.rays, grid.normal)
    )
    rays /= np.exp(_compute_log_forward(rays))[:, None]
    levelness = np.interp(normals[:, 2], _SLOPE_NORMAL_Z, (0, 1))
    normals[:, 2] *= levelness
    normal = (normals[first] + normals[second]) / 2
    # A narrow thing's normals are those of its rounded outline, so it is taken to face the camera.
    normal += narrowness[:, None] * ((0, -1, 0) - normal)
    incidences = [np.maximum(-np.einsum("ij,ij->i", normal, rays[ends]), _MIN_INCIDENCE) for ends in (first, second)]
    is_vertical = second_pixels - first_pixels > 1
    return _Borders(
        first,
        second,
        is_vertical,
        np.abs(grid.log_depth.take(second_pixels) - grid.log_depth.take(first_pixels)),
        np.where(is_vertical, continuity[0].take(first_pixels), continuity[1].take(first_pixels)),
        narrowness,
        np.log(incidences[0] / incidences[1]),
        np.maximum(levelness[first], levelness[second]),
    )


def _link_parts(parts: _Parts, borders: _Borders) -> Links:
    """Return equations for the correction of log depth, which make narrow things rigid and all things more upright."""
    corrections = borders.normal_steps - (parts.distances[borders.second] - parts.distances[borders.first])
    # The mean normal of a tread and a riser would make steps too steep.
    shares = borders.is_vertical * np.maximum(_NORMAL_STEP_SHARE * (1 - borders.levelness), borders.narrowness)
    stiffness = 1 / parts.segments.block_size + _NARROW_STIFFNESS * borders.narrowness**2 * borders.is_vertical
    differences = shares * corrections.clip(-_MAX_LINK_CORRECTION, _MAX_LINK_CORRECTION)
    return Links.merge(borders.first, borders.second, borders.continuity**2 * stiffness, differences)


def _find_contacts(grid: SurfaceGrid, parts: _Parts, borders: _Borders) -> _Contacts:
    is_standing = grid.is_standing
    last_row = len(is_standing) - 1
    rows, columns = np.nonzero(is_standing & np.pad(grid.is_flat[1:], [(0, 1), (0, 0)], constant_values=True))
    rays = grid.rays[rows, columns]
    contact_log_depth = compute_plane_log_depth((rays + grid.rays[np.minimum(rows + 1, last_row), columns]) / 2)
    # Near the horizon, an error of one pixel changes the depth greatly.
    weights = 1 / (1 + ((compute_plane_log_depth(rays) - contact_log_depth) / _CONTACT_PIXEL_STEP) ** 2)
    probe_rows = rows
    for _ in range(_CONTACT_PROBE_HEIGHT):
        above = np.maximum(probe_rows - 1, 0)
        is_same_thing = grid.log_depth[above, columns] < grid.log_depth[probe_rows, columns] + _SEGMENT_STEP
        probe_rows = np.where(is_standing[above, columns] & is_same_thing, above, probe_rows)
    segments = parts.segments.labels[probe_rows, columns]
    gaps = contact_log_depth - grid.log_depth[probe_rows, columns]

    distances = contact_log_depth + _compute_log_forward(rays)
    nearest = np.full(len(parts.distances), np.inf)
    np.minimum.at(nearest, segments, distances)
    is_attached = borders.continuity > _MIN_ATTACHED_CONTINUITY
    ends = np.stack([borders.first[is_attached], borders.second[is_attached]])
    slack = np.abs(borders.normal_steps[is_attached]) + _SLACK_PER_LINK
    nearest = propagate_minimum(nearest, ends.ravel(), ends[::-1].ravel(), np.tile(slack, 2))
    attraction = np.exp(-(((distances - nearest[segments]) / _OVERHANG_GAP) ** 2) - (gaps / _CONTACT_GAP) ** 2)
    # At the frame's lower border, the real contact is out of sight.
    return _Contacts(segments, gaps, weights, attraction * (rows < last_row))


def _pull_narrow_parts(parts: _Parts, borders: _Borders, distances: np.ndarray) -> np.ndarray:
    """Return the (S,) `distances`, in which heads, arms and signs take that of the body or post that holds them."""
    # Support acts upwards and sideways. A part on top of its support may be as wide as a body.
    is_sideways = ~borders.is_vertical
    sources = np.concatenate([borders.second, borders.first[is_sideways]])
    targets = np.concatenate([borders.first, borders.second[is_sideways]])
    steps = np.concatenate([borders.steps, borders.steps[is_sideways]])
    is_upward = np.pad(borders.is_vertical, (0, is_sideways.sum()))
    max_steps, max_pulls = (
        np.interp(parts.prominence[0], _DISTANT_PROMINENCE, limits) for limits in (_MAX_UPWARD_STEP, _MAX_PULL)
    )
    max_pulls = (np.minimum(parts.prominence, max_pulls) * parts.narrowness)[is_upward.astype(int), targets]
    # A car's far end is narrow too, but the rest of the car is no body or post.
    is_linked = (parts.narrowness[1][sources] > 0.5) & (max_pulls > 0)
    is_linked &= steps < np.where(is_upward, max_steps[targets], _MAX_SIDEWAYS_STEP)
    floors = (distances[targets] - max_pulls)[is_linked]
    slack = np.where(is_upward, _SLACK_PER_LINK, _SIDEWAYS_SLACK)[is_linked]
    return propagate_minimum(distances, sources[is_linked], targets[is_linked], slack, floors)


def _diffuse_field(field: np.ndarray, continuity: list[np.ndarray], iteration_count: int) -> np.ndarray:
    values = field.astype(np.float32).ravel()
    rates = [weights.astype(np.float32).ravel() / 4 for weights in continuity]
    for _ in range(iteration_count):
        for stride, rate in zip((field.shape[1], 1), rates):
            flows = rate[:-stride] * (values[stride:] - values[:-stride])
            values[:-stride] += flows
            values[stride:] -= flows
    return values.reshape(field.shape)


def anchor_to_ground(grid: SurfaceGrid) -> SurfaceGrid:
    """Return the grid with corrected depth, and with a lower expected error where contacts determine it."""
    parts = _split_parts(grid)
    continuity = _measure_continuity(grid)
    borders = _find_borders(grid, parts, continuity)
    links = _link_parts(parts, borders)
    contacts = _find_contacts(grid, parts, borders)
    prior_weights = _PRIOR_WEIGHT * parts.segments.areas
    correction = np.zeros_like(prior_weights)
    for _ in range(_REWEIGHTING_COUNT):
        weights = contacts.weights * np.where(contacts.gaps < correction[contacts.segments], 1, contacts.attraction)
        contact_weights = np.bincount(contacts.segments, weights, len(correction))
        targets = np.bincount(contacts.segments, weights * contacts.gaps, len(correction))
        correction = links.solve_field(prior_weights + contact_weights, targets, correction)
    distances = parts.distances + correction

    # A thing that leans forwards would cut an object before it, so nothing is nearer than it would be if upright.
    level_links = replace(links, differences=np.zeros_like(links.weights))
    point_weights = prior_weights + contact_weights
    support = level_links.solve_field(point_weights, contact_weights, np.zeros_like(correction)).clip(0, 1)
    upright = level_links.solve_field(point_weights, point_weights * distances, distances)
    floors = np.minimum(upright, distances + _MAX_PUSH) - (1 - support) * _UNSUPPORTED_SLACK
    correction = np.maximum(_pull_narrow_parts(parts, borders, distances), floors) - parts.distances

    labels = parts.segments.labels
    error = grid.error * (1 - (1 - _ANCHORED_ERROR_FACTOR) * support.astype(np.float32))[labels]
    log_depth = grid.log_depth + _diffuse_field(correction[labels], continuity, 2 * parts.segments.block_size)
    # Noise in a surface would make its intersection with an object ragged.
    log_forward = _compute_log_forward(grid.rays)
    smooth_continuity = [np.square(weights**2) for weights in continuity]
    log_depth = _diffuse_field(log_depth + log_forward, smooth_continuity, parts.segments.block_size) - log_forward
    return move_surfaces(replace(grid, error=error), log_depth)
