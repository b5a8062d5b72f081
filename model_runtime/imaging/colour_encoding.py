"""How a file's values represent colour, and their conversion to and from linear Rec.709."""

import io
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np
from PIL import Image, ImageCms

from ..errors import ImageReadError
from . import transfer_functions as curves
from .colour import linear_to_extended_srgb, srgb_to_linear
from .primaries import REC709, Primaries, compute_rec709_matrix
from .resampling import normalize_pixels, quantize_pixels

DAMAGED_PROFILE_MESSAGE = "its ICC colour profile is damaged. Save it again as sRGB."
_NARROW_RANGE_BLACK = 16 / 255
_NARROW_RANGE_SPAN = 219 / 255


class Transfer(StrEnum):
    """The curve from signal to linear light."""

    LINEAR = auto()
    SRGB = auto()
    GAMMA = auto()
    PQ = auto()
    HLG = auto()
    CINEON = auto()
    ICC_CURVES = auto()
    """An ICC profile's own curve for each channel."""
    ICC_LUT = auto()
    """An ICC profile with no matrix. LittleCMS converts it, at 8 bits and within the sRGB gamut."""


_SCALAR_TRANSFERS = (Transfer.SRGB, Transfer.GAMMA)
"""Common curves that treat every value alike, and so can be tabulated."""
_DECODERS = {
    Transfer.SRGB: srgb_to_linear,
    Transfer.PQ: curves.pq_to_linear,
    Transfer.HLG: curves.hlg_to_linear,
    Transfer.CINEON: curves.cineon_to_linear,
}
_ENCODERS = {
    Transfer.SRGB: linear_to_extended_srgb,
    Transfer.PQ: curves.linear_to_pq,
    Transfer.HLG: curves.linear_to_hlg,
    Transfer.CINEON: curves.linear_to_cineon,
}


@dataclass(frozen=True)
class ColourEncoding:
    """A colour space. Two profiles that describe the same primaries and curve compare equal.

    Attributes:
        primaries: Chromaticities of the linear RGB values.
        transfer: The curve from signal to linear RGB.
        gamma: The decoding exponent of `Transfer.GAMMA`.
        is_full_range: False if black and white are at codes 16 and 235 of 255.
        channel_curves: For `Transfer.ICC_CURVES`, each channel's linear values at evenly spaced signals.
        icc_profile: The file's RGB profile, which is written back unchanged.
    """

    primaries: Primaries = REC709
    transfer: Transfer = Transfer.SRGB
    gamma: float = 1.0
    is_full_range: bool = True
    channel_curves: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    icc_profile: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def is_high_dynamic_range(self) -> bool:
        """Whether signals up to 1 reach above diffuse white."""
        return self.transfer in (Transfer.PQ, Transfer.HLG, Transfer.CINEON)

    def decode(self, pixels: np.ndarray) -> np.ndarray:
        """Convert integer codes or float signals, shaped (..., 3), to float32 linear Rec.709.

        Colours outside the Rec.709 gamut get components below 0 or above 1.
        """
        if pixels.dtype == np.uint8 and self.transfer in _SCALAR_TRANSFERS:
            linear = self._linearize(np.arange(256, dtype=np.uint8))[pixels]
        else:
            linear = self._linearize(pixels)
        if self.primaries == REC709:
            return linear
        return linear @ compute_rec709_matrix(self.primaries).T.astype(np.float32)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        """Convert linear Rec.709, shaped (..., 3), to float32 signals: the inverse of `decode`."""
        if self.primaries != REC709:
            linear = linear @ np.linalg.inv(compute_rec709_matrix(self.primaries)).T
        signal = self._apply_encoding_curve(linear)
        if not self.is_full_range:
            signal = signal * _NARROW_RANGE_SPAN + _NARROW_RANGE_BLACK
        return signal.astype(np.float32, copy=False)

    def convert_with_profile(self, signal: np.ndarray, to_srgb: bool = True) -> np.ndarray:
        """Convert float signals, shaped (..., 3), between `icc_profile` and sRGB, at 8 bits."""
        return normalize_pixels(self.convert_codes_with_profile(quantize_pixels(signal, np.uint8), to_srgb))

    def convert_codes_with_profile(self, codes: np.ndarray, to_srgb: bool = True) -> np.ndarray:
        """Convert uint8 codes, shaped (..., 3), between `icc_profile` and sRGB with LittleCMS."""
        image = Image.fromarray(codes.reshape(1, -1, 3))
        try:
            profiles = [ImageCms.ImageCmsProfile(io.BytesIO(self.icc_profile or b"")), ImageCms.createProfile("sRGB")]
            source, target = profiles if to_srgb else reversed(profiles)
            converted = ImageCms.profileToProfile(image, source, target)  # type: ignore[arg-type]
        except (OSError, ImageCms.PyCMSError) as error:
            raise ImageReadError(DAMAGED_PROFILE_MESSAGE) from error
        return np.asarray(converted).reshape(codes.shape)

    def _linearize(self, pixels: np.ndarray) -> np.ndarray:
        signal = normalize_pixels(pixels) if pixels.dtype.kind != "f" else pixels.astype(np.float32, copy=False)
        if not self.is_full_range:
            signal = (signal - _NARROW_RANGE_BLACK) / _NARROW_RANGE_SPAN
        return self._apply_decoding_curve(signal).astype(np.float32, copy=False)

    def _apply_decoding_curve(self, signal: np.ndarray) -> np.ndarray:
        match self.transfer:
            case Transfer.LINEAR:
                return signal
            case Transfer.GAMMA:
                return curves.apply_power(signal, self.gamma)
            case Transfer.ICC_CURVES:
                channels = zip(np.moveaxis(signal, -1, 0), self.channel_curves)
                return np.stack([np.interp(values, np.linspace(0, 1, len(y)), y) for values, y in channels], -1)
            case Transfer.ICC_LUT:
                return srgb_to_linear(self.convert_with_profile(signal))
        return _DECODERS[self.transfer](signal)

    def _apply_encoding_curve(self, linear: np.ndarray) -> np.ndarray:
        match self.transfer:
            case Transfer.LINEAR:
                return linear
            case Transfer.GAMMA:
                return curves.apply_power(linear, 1 / self.gamma)
            case Transfer.ICC_CURVES:
                channels = zip(np.moveaxis(linear, -1, 0), self.channel_curves)
                return np.stack([np.interp(values, y, np.linspace(0, 1, len(y))) for values, y in channels], -1)
            case Transfer.ICC_LUT:
                return self.convert_with_profile(linear_to_extended_srgb(linear), to_srgb=False)
        return _ENCODERS[self.transfer](linear)


SRGB = ColourEncoding()
LINEAR_REC709 = ColourEncoding(transfer=Transfer.LINEAR)
