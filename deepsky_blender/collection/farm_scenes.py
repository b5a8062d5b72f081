"""Farm scenes: a collection baked to one frame for each photo, which renders without the add-on.

Resolution cannot be animated, so each run of photos with one size gets its own scene. Plates and textures are image
sequences in a directory beside the .blend file, so that a frame loads only its own.
"""

import json
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import bpy
from bpy.types import Collection, CompositorNodeImage, Object, Scene

from ...model_runtime.errors import DeepSkyError
from ...model_runtime.jobs import Job, Step
from ..bpy_utils.colour_management import load_image
from ..bpy_utils.keyframes import insert_keyframes
from ..bpy_utils.narrowing import require
from ..bpy_utils.ownership import is_owned, mark_owned, purge_unused
from ..bpy_utils.relative_paths import make_relative
from ..bpy_utils.rna_paths import resolve_property
from ..builders.compositor_backends import BACKEND
from ..builders.compositor_nodes import MATTE_NODE
from ..builders.plate_nodes import PLATE_NODE
from ..data.collection_properties import NO_PHOTO
from ..data.properties import get_settings
from ..plate import footage
from . import photo_list, snapshot_cache
from .proxy_sequences import assign_proxy_sequences
from .snapshot_cache import Snapshot, TextureNode, get_sequence_path

_INITIAL_MEMBERS_KEY = "deepsky_objects"
"""A farm scene's custom property: a JSON list of the user's objects and collections that it had when it was baked."""


def get_farm_scenes(source: Scene) -> list[Scene]:
    return [scene for scene in bpy.data.scenes if get_settings(scene).source == source]


def _list_missing_files(farm_scene: Scene) -> list[Path]:
    compositor_nodes = get_settings(farm_scene).compositor.nodes
    nodes: list[TextureNode | CompositorNodeImage] = [node for _, node in snapshot_cache.iter_texture_nodes(farm_scene)]
    nodes += [node for node in compositor_nodes if isinstance(node, CompositorNodeImage)]
    paths = [
        footage.get_frame_path(footage.get_file_path(node.image), frame)
        for node in nodes
        if node.image and node.image.source == "SEQUENCE"
        for frame in range(farm_scene.frame_start, farm_scene.frame_end + 1)
    ]
    return [path for path in paths if not path.is_file()]


def report_missing_files() -> None:
    """Name the first file that each farm scene lacks, in the Photos panel and on standard error."""
    for farm_scene in bpy.data.scenes:
        source = get_settings(farm_scene).source
        if source and source.is_editable and (missing_paths := _list_missing_files(farm_scene)):
            error = DeepSkyError(
                f"the file is missing ({len(missing_paths)} of {farm_scene.name!r}). "
                f"Save from scene {source.name!r} to restore it.",
                missing_paths[0],
            )
            get_settings(source).fault = str(error)
            print(error, file=sys.stderr)


def _get_user_members(farm_scene: Scene) -> list[Object | Collection]:
    """Return the user's objects and collections that are linked directly to the farm scene's own collections."""
    owned_collection = get_settings(farm_scene).collection
    members: list[Object | Collection] = []
    for collection in (farm_scene.collection, owned_collection):
        if collection is not None:
            members += [*collection.objects, *collection.children]
    return [member for member in members if member != owned_collection and not is_owned(member)]


def _link_additions_to_source(farm_scene: Scene, source: Scene) -> None:
    initial_names_json = farm_scene.get(_INITIAL_MEMBERS_KEY)
    if initial_names_json is None:
        return  # The bake did not finish.
    initial_names = set(json.loads(initial_names_json))
    for member in _get_user_members(farm_scene):
        if member.name in initial_names:
            continue
        if isinstance(member, Object) and member.name not in source.collection.objects:
            source.collection.objects.link(member)
        elif isinstance(member, Collection) and member.name not in source.collection.children:
            source.collection.children.link(member)


def remove_farm_scenes(source: Scene) -> None:
    """Delete the farm scenes of `source`. What the user has added to them moves to `source`."""
    farm_scenes = get_farm_scenes(source)
    for farm_scene in farm_scenes:
        _link_additions_to_source(farm_scene, source)
    collections = {get_settings(scene).collection for scene in farm_scenes} - {None, get_settings(source).collection}
    owned_objects = [member for collection in collections for member in collection.objects if is_owned(member)]
    bpy.data.batch_remove([*farm_scenes, *owned_objects, *collections])
    purge_unused()


def _create_farm_scene(source: Scene) -> Scene:
    farm_scene = require(source.copy())
    settings = get_settings(farm_scene)
    settings.photos.clear()
    settings.source = source
    settings.shown = NO_PHOTO
    farm_scene.animation_data_clear()
    farm_scene.timeline_markers.clear()
    return farm_scene


def bake_farm_scenes_job(source: Scene, blend_path: Path) -> Job[list[str]]:
    """Recreate the farm scenes for a file about to be saved at `blend_path`. Return a message per skipped photo."""
    photo_list.save_active_photo(source)
    remove_farm_scenes(source)
    farm_scene = _create_farm_scene(source)
    directory = blend_path.with_name(f"{blend_path.stem}_deepsky") / bpy.path.clean_name(source.name)
    photos = get_settings(source).photos
    snapshots: dict[int, Snapshot] = {}
    error_messages = []
    for photo_number, photo in enumerate(photos, 1):
        yield Step(f"Preparing photo {photo_number} of {len(photos)} for rendering")
        signature = snapshot_cache.compute_signature(source, photo)
        try:
            # The farm scene needs its own nodes, so the first photo is set up even if it is cached.
            snapshot = snapshot_cache.find_snapshot(signature, directory, photo_number) if snapshots else None
            if snapshot is None:
                photo_list.load_photo(farm_scene, photo)
                snapshot = snapshot_cache.write_snapshot(farm_scene, signature, directory, photo_number)
                photo_list.free_plate_pixels(get_settings(farm_scene).compositor.nodes[PLATE_NODE].image)
            snapshots[photo_number] = snapshot
        except DeepSkyError as error:
            error_messages.append(str(error))
    if not snapshots:
        remove_farm_scenes(source)
        return error_messages
    # The matched camera must exist if any photo uses it.
    if matched_numbers := [number for number, snapshot in snapshots.items() if snapshot.uses_matched_camera]:
        photo_list.load_photo(farm_scene, photos[matched_numbers[0] - 1])
    _animate_scene(farm_scene, snapshots, directory)
    assign_proxy_sequences(farm_scene, directory.relative_to(blend_path.parent))
    _split_by_size(farm_scene, source, snapshots, directory)
    purge_unused()
    return error_messages


def _assign_sequence(
    node: TextureNode | CompositorNodeImage, first_path: Path, frame_count: int, colour_space: str = ""
) -> None:
    """Give an image node the sequence that starts at `first_path`. An empty `colour_space` means non-colour data."""
    image = mark_owned(load_image(first_path, colour_space))
    node.image = image
    image.source = "SEQUENCE"
    # Save As remaps relative paths, so they are relative to the file's current location if it has one.
    make_relative(image, Path(bpy.data.filepath).parent if bpy.data.filepath else first_path.parents[2])
    image_user = node if isinstance(node, CompositorNodeImage) else node.image_user
    image_user.frame_start = 1
    image_user.frame_offset = 0
    image_user.frame_duration = frame_count
    image_user.use_auto_refresh = True


def _animate_scene(farm_scene: Scene, snapshots: dict[int, Snapshot], directory: Path) -> None:
    """Keyframe each value that differs between photos, and replace the textures with sequences."""
    values_by_path: dict[str, dict[int, list[float]]] = defaultdict(dict)
    for photo_number, snapshot in snapshots.items():
        for path, value in snapshot.values.items():
            values_by_path[path][photo_number] = value
    datablocks = snapshot_cache.get_owned_datablocks(farm_scene)
    for path, values_by_frame in values_by_path.items():
        if len(set(map(tuple, values_by_frame.values()))) > 1:
            key, rna_path = path.split("/", 1)
            owner, property_name = resolve_property(datablocks[key], rna_path)
            insert_keyframes(owner, property_name, list(values_by_frame), list(values_by_frame.values()))

    settings = get_settings(farm_scene)
    image_nodes = [*snapshot_cache.iter_texture_nodes(farm_scene), ("matte", settings.compositor.nodes[MATTE_NODE])]
    for prefix, node in image_nodes:
        _assign_sequence(node, get_sequence_path(directory, prefix, min(snapshots)), max(snapshots))
    settings.estimate = ""
    settings.token = ""
    settings.has_composite = False
    # Motion blur would interpolate between the cameras of consecutive photos.
    farm_scene.render.use_motion_blur = False
    farm_scene.frame_step = 1


def _group_frame_ranges(snapshots: dict[int, Snapshot]) -> list[list[int]]:
    """Return the runs of consecutive photo numbers that have one resolution and one plate format."""

    def get_run_key(indexed_number: tuple[int, int]) -> tuple[object, ...]:
        index, number = indexed_number
        snapshot = snapshots[number]
        return number - index, snapshot.resolution, snapshot.plate_suffix, snapshot.plate_colour_space

    return [[number for _, number in run] for _, run in groupby(enumerate(snapshots), get_run_key)]


def _split_by_size(first_scene: Scene, source: Scene, snapshots: dict[int, Snapshot], directory: Path) -> None:
    frame_ranges = _group_frame_ranges(snapshots)
    farm_scenes = [first_scene, *(BACKEND.copy_scene(first_scene) for _ in frame_ranges[1:])]
    for scene_number, (farm_scene, frames) in enumerate(zip(farm_scenes, frame_ranges), 1):
        settings = get_settings(farm_scene)
        first_snapshot = snapshots[frames[0]]
        farm_scene.name = f"{source.name} Photos" if scene_number == 1 else f"{source.name} Photos {scene_number}"
        farm_scene.frame_end = frames[-1]
        farm_scene.frame_start = frames[0]
        farm_scene.frame_current = frames[0]
        for name, value in first_snapshot.resolution.items():
            setattr(farm_scene.render, name, value)
        # In reverse, so that the scene is left with the first frame's camera.
        for frame in reversed(frames):
            photo = get_settings(source).photos[frame - 1]
            farm_scene.camera = settings.camera if snapshots[frame].uses_matched_camera else photo.camera
            farm_scene.timeline_markers.new(photo.name, frame=frame).camera = farm_scene.camera
        plate_path = get_sequence_path(directory, "plate", frames[0], first_snapshot.plate_suffix)
        _assign_sequence(
            settings.compositor.nodes[PLATE_NODE], plate_path, frames[-1], first_snapshot.plate_colour_space
        )
        farm_scene[_INITIAL_MEMBERS_KEY] = json.dumps([member.name for member in _get_user_members(farm_scene)])
