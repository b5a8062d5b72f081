"""Random Cycles materials that modulate a mesh's per-face colour attribute."""

import bpy
import numpy as np

from ....deepsky_blender.bpy_utils.colour_management import create_data_image
from ....deepsky_blender.bpy_utils.narrowing import require
from ....deepsky_blender.bpy_utils.node_builder import set_socket_value
from ...data.cycles_renderer import add_node
from ...data.random_sampling import sample_log_uniform
from .mesh_builder import Material
from .textures import GroundPatch, sample_texture

COLOUR_ATTRIBUTE = "colour"
_ROUGHNESS = {
    Material.GROUND: 0.6,
    Material.TURF: 0.9,
    Material.PAVING: 0.7,
    Material.SNOW: 0.6,
    Material.WALL: 0.9,
    Material.MASONRY: 0.9,
    Material.ROUGH: 0.9,
    Material.MATTE: 0.6,
    Material.GLOSS: 0.12,
    Material.LEAF: 0.55,
    Material.WATER: 0.08,
}
_MAX_BUMP_METRES = {Material.SNOW: 0.25, Material.WATER: 0.03, Material.TURF: 0.05, Material.ROUGH: 0.05}
_UNTEXTURED = (Material.MATTE, Material.GLOSS, Material.LEAF)
_SPECULAR_PROBABILITY = 0.3
"""Of rough materials. The others are purely diffuse, which renders a third faster."""


def _add_box_texture(tree: bpy.types.NodeTree, pixels: np.ndarray, tile_metres: float) -> bpy.types.NodeSocket:
    position = require(add_node(tree, bpy.types.ShaderNodeNewGeometry).outputs)["Position"]
    scale = add_node(tree, bpy.types.ShaderNodeVectorMath, position)
    scale.operation = "SCALE"
    set_socket_value(require(scale.inputs)["Scale"], 1 / tile_metres)
    texture = add_node(tree, bpy.types.ShaderNodeTexImage, require(scale.outputs)[0])
    texture.image = create_data_image("Texture", pixels)
    texture.projection = "BOX"
    return require(texture.outputs)[0]


def _add_bsdf(rng: np.random.Generator, tree: bpy.types.NodeTree, material: Material) -> bpy.types.Node:
    bsdf: bpy.types.Node
    is_glossy = material in (Material.GLOSS, Material.WATER)
    if is_glossy or rng.random() < _SPECULAR_PROBABILITY:
        bsdf = add_node(tree, bpy.types.ShaderNodeBsdfPrincipled)
        set_socket_value(require(bsdf.inputs)["Roughness"], min(1, _ROUGHNESS[material] * rng.uniform(0.8, 1.4)))
        set_socket_value(require(bsdf.inputs)["Specular IOR Level"], 0.6 if is_glossy else rng.uniform(0.1, 0.4))
    else:
        bsdf = add_node(tree, bpy.types.ShaderNodeBsdfDiffuse)
        # Soil, grass and stone are retroreflective, which the Oren-Nayar roughness models.
        set_socket_value(require(bsdf.inputs)["Roughness"], rng.uniform(0, 0.7))
    return bsdf


def create_material(
    rng: np.random.Generator, material: Material, ground_patches: list[GroundPatch]
) -> bpy.types.Material:
    blender_material = bpy.data.materials.new(material.name)
    tree = require(blender_material.node_tree)
    tree.nodes.remove(tree.nodes["Principled BSDF"])
    bsdf = _add_bsdf(rng, tree, material)
    attribute = add_node(tree, bpy.types.ShaderNodeAttribute)
    attribute.attribute_name = COLOUR_ATTRIBUTE
    albedo: bpy.types.NodeSocket = require(attribute.outputs)["Color"]
    if material not in _UNTEXTURED:
        coarse_material = Material.TURF if material is Material.TURF else Material.WALL
        fine = _add_box_texture(tree, sample_texture(rng, material, ground_patches), sample_log_uniform(rng, 2, 7))
        coarse_pixels = sample_texture(rng, coarse_material, ground_patches)
        for texture in (fine, _add_box_texture(tree, coarse_pixels, sample_log_uniform(rng, 25, 90))):
            product = add_node(tree, bpy.types.ShaderNodeVectorMath, albedo, texture)
            product.operation = "MULTIPLY"
            albedo = require(product.outputs)[0]
        if material in _MAX_BUMP_METRES:
            bump = add_node(tree, bpy.types.ShaderNodeBump)
            set_socket_value(require(bump.inputs)["Distance"], _MAX_BUMP_METRES[material] * rng.uniform(0.2, 1))
            tree.links.new(fine, require(bump.inputs)["Height"])
            tree.links.new(require(bump.outputs)[0], bsdf.inputs["Normal"])
    tree.links.new(albedo, bsdf.inputs[0])
    if material is Material.LEAF:
        translucent = add_node(tree, bpy.types.ShaderNodeBsdfTranslucent, albedo)
        bsdf = add_node(tree, bpy.types.ShaderNodeAddShader, bsdf.outputs[0], require(translucent.outputs)[0])
    tree.links.new(bsdf.outputs[0], tree.nodes["Material Output"].inputs[0])
    return blender_material
