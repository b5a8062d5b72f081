"""The settings of the estimator's training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageConfig:
    """One optimization run.

    Attributes:
        duration_seconds: The learning rate decays to 0 over this time, so a run fits any device.
        real_fraction: The fraction of each batch that is real frames; the rest is renders.
        backbone_learning_rate: Of the last block. Each earlier block's is `layer_decay` times the next one's.
        frozen_block_count: The backbone's first blocks, which are not trained.
        uses_muon: Whether hidden layers use Muon, which learns more than AdamW from few steps.
        render_time_fraction: The fraction of the time that goes to replacing old renders by new ones.
    """

    duration_seconds: float
    batch_size: int
    real_fraction: float
    backbone_learning_rate: float
    head_learning_rate: float = 6e-4
    layer_decay: float = 0.87
    frozen_block_count: int = 0
    render_time_fraction: float = 0.2
    warmup_step_count: int = 100
    weight_decay: float = 0.05
    uses_muon: bool = False


@dataclass(frozen=True)
class EstimatorConfig:
    """The defaults are for a GPU with 80 GB.

    The student first trains on the labels that the data has. The teacher then does, and labels the real frames. The
    student finishes on those labels. Model names are Hugging Face repositories or directories.

    Attributes:
        patch_count: The size of a frame, which sets the estimate's latency.
        depth_model: Gives `disparity_frame_count` real frames a relative depth, at `depth_model_size` pixels square.
        initial_models: A directory of exported heads for the same frozen backbone, from which training continues.
        render_pool_size: The number of renders held in device memory, at 0.6 MB each.
        uses_cached_features: Whether the backbone is frozen, and runs once for each frame. The student is then its own
            teacher, `teacher` is unused, and `render_pool_size` renders are all there are.
        hdr_crop_count: Crops of each HDR panorama; likewise `ldr_crop_count` and `photo_crop_count`.
    """

    seed: int = 0
    student_backbone: str = "facebook/dinov2-small"
    teacher_backbone: str = "facebook/dinov2-large"
    depth_model: str = "Intel/dpt-large"
    depth_model_size: int = 384
    initial_models: str | None = None
    patch_count: int = 336
    token_width: int = 384
    scene_count: int = 12_000
    mesh_variant_limit: int = 1_000
    sky_count: int = 1_280
    render_pool_size: int = 36_000
    render_batch_size: int = 64
    hdr_crop_count: int = 100
    ldr_crop_count: int = 70
    photo_crop_count: int = 7
    validation_crop_count: int = 16
    disparity_frame_count: int = 8_000
    inference_batch_size: int = 128
    checkpoint_interval_seconds: float = 300
    uses_cached_features: bool = False
    warm_start: StageConfig = StageConfig(120, 128, 0.2, 1.5e-4)
    teacher: StageConfig = StageConfig(480, 64, 0.28, 6e-5, layer_decay=0.92, frozen_block_count=6)
    student: StageConfig = StageConfig(660, 128, 0.45, 1.5e-4)


GPU_CONFIG = EstimatorConfig()
CPU_CONFIG = EstimatorConfig(
    student_backbone="facebook/dinov2-base",
    patch_count=192,
    token_width=192,
    scene_count=3_000,
    sky_count=400,
    render_pool_size=2_000,
    hdr_crop_count=16,
    ldr_crop_count=6,
    photo_crop_count=1,
    validation_crop_count=8,
    depth_model_size=256,
    disparity_frame_count=300,
    inference_batch_size=16,
    uses_cached_features=True,
    warm_start=StageConfig(1200, 32, 0.35, 0.0, 1.5e-3, warmup_step_count=20, weight_decay=0.1, uses_muon=True),
    student=StageConfig(1200, 32, 0.35, 0.0, 1.2e-3, warmup_step_count=20, weight_decay=0.1, uses_muon=True),
)
"""Self-training of the heads on a frozen DINOv2-base."""
