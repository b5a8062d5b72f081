"""The tracer's tensor interface: scene data on the device, and batches of views in and radiance out."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..core.device import DEVICE
from ..core.tensors import decode_srgb
from ..synthesis.world import World
from .integrator import FRAME_QUADRUPLE_COUNT, PROBE_SIZE
from .kernels import RenderJob, launch_render
from .surfaces import MATERIAL_COLUMN_COUNT, TEXEL_STEPS_PER_STOP, TEXTURE_LEVEL_COUNT, TEXTURE_SIZE
from .traversal import SceneAddresses


@dataclass(frozen=True)
class Views:
    """N views: tensors of shape (N,) or (N, 3), with the meanings of `integrator.Frame`."""

    scene_index: Tensor
    position: Tensor
    right: Tensor
    up: Tensor
    forward: Tensor
    sky_index: Tensor
    sun: Tensor
    sun_azimuth: Tensor
    sun_radius: Tensor
    sun_energy: Tensor
    is_lamp: Tensor
    ambient: Tensor
    fill: Tensor
    haze: Tensor
    seed: Tensor


@dataclass(frozen=True)
class RenderPasses:
    """(N, channels, H, W) passes in world space, and the light at the camera.

    Attributes:
        log_depth: Of metres along the optical axis.
        masks: The sky, sunlit and ground fractions of each pixel.
        light_probe: (N, rows, columns, 3) the sunless upper hemisphere, centred on the sun.
        is_sun_visible: (N,) from the camera.
    """

    radiance: Tensor
    albedo: Tensor
    normal: Tensor
    log_depth: Tensor
    masks: Tensor
    light_probe: Tensor
    is_sun_visible: Tensor


def pack_textures(images: Tensor) -> Tensor:
    """Return int32 mip chains of the high-passed log colour of (N, 3, 256, 256) sRGB images in [0, 1]."""
    detail = (decode_srgb(images) + 0.01).log2()
    detail = detail - F.interpolate(F.adaptive_avg_pool2d(detail, 6), TEXTURE_SIZE, mode="bicubic")
    detail = detail * (0.42 / (detail.std((1, 2, 3), keepdim=True) + 1e-6)) ** 0.6
    levels = torch.cat([F.avg_pool2d(detail, 2**level).flatten(2) for level in range(TEXTURE_LEVEL_COUNT)], 2)
    texels = (levels * TEXEL_STEPS_PER_STOP + 128).round().clamp(0, 255).int()
    return (texels[:, 0] | texels[:, 1] << 8 | texels[:, 2] << 16).contiguous()


def pack_materials(materials: np.ndarray) -> Tensor:
    """Return the table of `synthesis.materials.make_materials` in the kernels' layout."""
    return F.pad(torch.from_numpy(materials), (0, MATERIAL_COLUMN_COUNT - materials.shape[1])).to(DEVICE)


class Renderer:
    """Owns the geometry, the packed `textures` and the (N, rows, columns, 3) `sky_radiance` on the device."""

    def __init__(self, world: World, textures: Tensor, sky_radiance: Tensor) -> None:
        arrays = (world.mesh_nodes, world.triangles, world.normals, world.scene_nodes, world.instances)
        # torch.tensor copies, which also aligns the data.
        self._geometry = [torch.tensor(array, device=DEVICE) for array in arrays]
        self._geometry[2] = F.pad(self._geometry[2], (0, 1))
        self._scene_roots = torch.tensor(world.scene_roots, device=DEVICE)
        self._textures = textures
        self._skies = F.pad(sky_radiance, (0, 1)).contiguous()

    def _pack_views(self, views: Views) -> Tensor:
        root = self._scene_roots[views.scene_index]
        unused = torch.zeros_like(views.haze)
        columns = [
            *(views.position, unused),
            *(views.right, views.sky_index),
            *(views.up, views.sun_azimuth),
            *(views.forward, views.sun_radius),
            *(views.sun, views.haze),
            *(views.sun_energy, views.seed),
            *(views.ambient, views.is_lamp),
            *(views.fill, unused),
            *(root // 4096, root % 4096, unused, unused),
        ]
        table = torch.column_stack([column.float() for column in columns])
        assert table.shape[1] == 4 * FRAME_QUADRUPLE_COUNT
        return table.contiguous()

    def render(self, views: Views, materials: Tensor, height: int, width: int) -> RenderPasses:
        """Render with a table from `pack_materials`."""
        table = self._pack_views(views)
        count = len(table)
        buffers = torch.empty(count, height, width, 16, device=DEVICE)
        images = torch.empty(count, height, width, 4, device=DEVICE)
        probes = torch.empty(count, *PROBE_SIZE, 4, device=DEVICE)
        scene = SceneAddresses(*(data.data_ptr() for data in (*self._geometry, materials, self._textures, self._skies)))
        addresses = (table.data_ptr(), buffers.data_ptr(), images.data_ptr(), probes.data_ptr())
        launch_render(scene, RenderJob(*addresses, count, width, height))
        passes = buffers.nan_to_num_(0, 0, 0).permute(0, 3, 1, 2)
        probes.nan_to_num_(0, 0, 0)
        return RenderPasses(
            radiance=images.nan_to_num_(0, 0, 0).permute(0, 3, 1, 2)[:, :3],
            albedo=passes[:, 4:7],
            normal=passes[:, 12:15],
            log_depth=passes[:, 15:],
            masks=passes[:, 3:12:4],
            light_probe=probes[..., :3],
            is_sun_visible=probes[:, 0, 0, 3] > 0,
        )
