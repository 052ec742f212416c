# mypy: ignore-errors
# ruff: noqa: RUF046, UP018
# Warp compiles these functions from their source: annotations are values, and int(0) declares a variable.
"""Gives each pixel its colour. Light adds up in linear units, which are taken to be the squares of display values."""

import warp as wp

from uavlit.simulation.assets import textures
from uavlit.simulation.assets.paints import Paint
from uavlit.simulation.backends.embedded.raster import Samples, Things, View, draw_tile

wp.set_module_options({"enable_backward": False})

GRAIN_SIDE = 512
SIDE, MIDDLE, SPREAD = textures.SIDE, textures.MIDDLE, textures.SPREAD
MOTTLING, TEXTURE, REPEAT, GLOSS, GLOW = map(Paint._fields.index, ("mottling", "texture", "repeat_m", "gloss", "glow"))
FARTHEST = 20000.0  # metres


@wp.struct
class Atmosphere:
    to_sun: wp.vec3
    sunlight: wp.vec3  # linear
    ambient: wp.vec3  # linear
    zenith: wp.vec3
    horizon: wp.vec3
    haze_height: float  # the sine of the elevation up to which the sky has the horizon's colour
    cloud_cover: float
    cloud_scale: float
    cloud_shift: float
    visibility: float
    patchiness: float  # of the light on the ground: thin cloud, street lamps, or uneven warmth
    occlusion: float  # the share of the ambient light that is missing under things
    glow: float
    colourful: float  # 0 leaves textures grey


@wp.struct
class DepthMap:
    """The world as seen from far away: from the sun, or from straight above."""

    eye: wp.vec3
    to_view: wp.mat33
    depths: wp.array2d(dtype=float)
    texel_m: float


@wp.struct
class Lighting:
    air: Atmosphere
    sun: DepthMap
    overhead: DepthMap  # blurred
    grain: wp.array2d(dtype=float)  # tiled fractal noise of zero mean and unit spread
    textures: wp.array3d(dtype=wp.vec3ub)


@wp.func
def whole(value: float):
    """Rounded down. Truncation is far quicker than floor on a CPU."""
    truncated = int(value)
    return truncated - int(float(truncated) > value)


@wp.func
def grain_at(grain: wp.array2d(dtype=float), u: float, v: float):
    i = whole(u)
    j = whole(v)
    a = u - float(i)
    wrap = GRAIN_SIDE - 1
    near = wp.lerp(grain[i & wrap, j & wrap], grain[(i + 1) & wrap, j & wrap], a)
    far = wp.lerp(grain[i & wrap, (j + 1) & wrap], grain[(i + 1) & wrap, (j + 1) & wrap], a)
    return wp.lerp(near, far, v - float(j))


@wp.func
def texel(bank: wp.array3d(dtype=wp.vec3ub), texture: int, side: int, i: int, j: int):
    value = bank[texture, j & (side - 1), 2 * (SIDE - side) + (i & (side - 1))]
    return wp.vec3(float(value[0]), float(value[1]), float(value[2]))


@wp.func
def texture_at(bank: wp.array3d(dtype=wp.vec3ub), texture: int, point: wp.vec2, footprint: float):
    """Of zero mean and unit spread. `point` and `footprint`, the size of a pixel, are in tiles."""
    side = int(SIDE)
    while side > 1 and footprint * float(side) > 1.5:
        side = side >> 1
    u = point[0] * float(side) - 0.5
    v = point[1] * float(side) - 0.5
    i = whole(u)
    j = whole(v)
    near = wp.lerp(texel(bank, texture, side, i, j), texel(bank, texture, side, i + 1, j), u - float(i))
    far = wp.lerp(texel(bank, texture, side, i, j + 1), texel(bank, texture, side, i + 1, j + 1), u - float(i))
    return (wp.lerp(near, far, v - float(j)) - wp.vec3(MIDDLE)) / SPREAD


@wp.func
def depth_behind(seen: DepthMap, p: wp.vec3, full_m: float):
    """From 0 to 1: how far a point lies behind what the map shows, as a share of `full_m`."""
    q = seen.to_view * (p - seen.eye)
    u = q[0] / q[2] - 0.5
    v = q[1] / q[2] - 0.5
    last = float(seen.depths.shape[0] - 1)
    if not (u >= 0.0 and v >= 0.0 and u < last and v < last):
        return 0.0
    i = int(u)
    j = int(v)
    depths = wp.vec4(seen.depths[j, i], seen.depths[j, i + 1], seen.depths[j + 1, i], seen.depths[j + 1, i + 1])
    behind = wp.min(wp.max((wp.vec4(q[2]) - depths) / full_m, wp.vec4(0.0)), wp.vec4(1.0))
    a = u - float(i)
    return wp.lerp(wp.lerp(behind[0], behind[1], a), wp.lerp(behind[2], behind[3], a), v - float(j))


@wp.func
def sunlit(light: Lighting, p: wp.vec3, normal: wp.vec3):
    """Looked up a little way off the surface, which would otherwise shade itself."""
    return 1.0 - depth_behind(light.sun, p + normal * (1.5 * light.sun.texel_m), light.sun.texel_m)


@wp.func
def illumination(light: Lighting, p: wp.vec3, normal: wp.vec3, sun: float):
    covered = light.air.occlusion * depth_behind(light.overhead, p + normal * (2.0 * light.overhead.texel_m), 1.2)
    direct = light.air.sunlight * (sun * wp.max(wp.dot(normal, light.air.to_sun), 0.0))
    return light.air.ambient * ((0.68 - 0.32 * normal[2]) * (1.0 - covered)) + direct


@wp.func
def squared(colour: wp.vec3):
    return wp.cw_mul(colour, colour)


@wp.func
def sky_colour(light: Lighting, direction: wp.vec3):
    air = light.air
    up = wp.max(-direction[2], 0.0)
    colour = wp.lerp(air.horizon, air.zenith, up * (1.0 + air.haze_height) / (up + air.haze_height))
    u = direction[0] / (up + 0.2) * air.cloud_scale + air.cloud_shift
    v = direction[1] / (up + 0.2) * air.cloud_scale
    density = grain_at(light.grain, u * 0.4, v * 0.4) + 0.3 * grain_at(light.grain, v * 2.3, u * 2.3)
    density += 5.0 * (air.cloud_cover - 0.55)
    cloud = wp.vec3(1.0, 1.0, 1.02) * (air.horizon[1] * 1.2 - 0.09 * wp.clamp(density, 0.0, 4.0))
    colour = wp.lerp(colour, cloud, wp.smoothstep(0.0, 1.2, density) * up / (up + 0.04))
    glare = 0.002 / (1.002 - wp.dot(direction, air.to_sun))
    return squared(colour) + air.sunlight * glare * 2.0


@wp.func
def mirrored(light: Lighting, p: wp.vec3, normal: wp.vec3, direction: wp.vec3, sun: float):
    """What a glossy surface adds: the sky, broken up as if by what stands round it, and a glint of the sun."""
    slant = -wp.dot(normal, direction)
    outward = direction + normal * (2.0 * slant)
    surroundings = grain_at(light.grain, 40.0 * outward[0] + 9.0 * p[0], 40.0 * outward[1] + 9.0 * p[1])
    sky = squared(light.air.horizon) * wp.clamp(0.5 - 1.2 * outward[2] + 0.4 * surroundings, 0.0, 1.5)
    grazing = (1.0 - slant) * (1.0 - slant)
    glint = 0.003 / (1.003 - wp.dot(outward, light.air.to_sun))
    return sky * (0.04 + 0.3 * grazing * grazing) + light.air.sunlight * (3.0 * glint * sun)


@wp.func
def normal_of(things: Things, thing: int, face: int, direction: wp.vec3):
    """On the side that faces the camera."""
    first = things.spans[thing][0]
    corners = things.faces[face]
    a = things.vertices[first + corners[0]]
    along = things.to_world[thing] * (things.vertices[first + corners[1]] - a)
    across = things.to_world[thing] * (things.vertices[first + corners[2]] - a)
    normal = wp.normalize(wp.cross(along, across))
    return -wp.sign(wp.dot(normal, direction)) * normal


@wp.func
def texture_place(things: Things, thing: int, p: wp.vec3, normal: wp.vec3):
    """In metres, on the side of a box round the thing that the surface faces most."""
    to_own_axes = wp.transpose(things.rotations[thing])
    q = to_own_axes * (p - things.origins[thing])
    facing = wp.abs(to_own_axes * normal)
    if facing[2] >= wp.max(facing[0], facing[1]):
        return wp.vec2(q[0], q[1])
    if facing[0] > facing[1]:
        return wp.vec2(q[1], q[2])
    return wp.vec2(q[0], q[2])


@wp.func
def surface_colour(
    things: Things, light: Lighting, thing: int, face: int, p: wp.vec3, direction: wp.vec3, pixel_m: float
):
    """`pixel_m` is the size of a pixel at that distance."""
    normal = wp.vec3(0.0, 0.0, -1.0)
    place = wp.vec2(p[0], p[1])
    owner = things.palettes.shape[0] - 1
    part = int(0)
    if thing >= 0:
        owner = thing
        if thing < things.solids:
            normal = normal_of(things, thing, face, direction)
            part = int(things.parts[face])
        place = texture_place(things, thing, p, normal) + wp.vec2(things.origins[thing][0], things.origins[thing][1])

    repeat = things.palettes[owner, part, REPEAT]
    footprint = pixel_m / wp.sqrt(wp.max(-wp.dot(normal, direction), 0.01))
    pattern = texture_at(light.textures, int(things.palettes[owner, part, TEXTURE]), place / repeat, footprint / repeat)
    weathering = grain_at(light.grain, p[0] * 5.0 + p[2] * 3.0, p[1] * 5.0) / (1.0 + footprint)
    pattern = wp.lerp(wp.vec3(pattern[1]), pattern, light.air.colourful) + wp.vec3(0.6 * weathering)
    tone = wp.max(wp.vec3(1.0) + pattern * things.palettes[owner, part, MOTTLING], wp.vec3(0.1))
    paint = wp.vec3(things.palettes[owner, part, 0], things.palettes[owner, part, 1], things.palettes[owner, part, 2])

    sun = sunlit(light, p, normal)
    patch = 1.0 + light.air.patchiness * wp.clamp(grain_at(light.grain, p[1] * 0.5, p[0] * 0.5), -1.5, 2.5)
    lit = illumination(light, p, normal, sun) * (patch * patch) + wp.vec3(
        light.air.glow * things.palettes[owner, part, GLOW]
    )
    colour = wp.cw_mul(squared(wp.cw_mul(paint, tone)), lit)
    gloss = things.palettes[owner, part, GLOSS]
    if gloss > 0.0:
        colour += mirrored(light, p, normal, direction, sun) * gloss
    return colour


@wp.func
def shade_on_ground(light: Lighting, p: wp.vec3):
    """The share of a photograph's brightness that the actors' shadows take away."""
    up = wp.vec3(0.0, 0.0, -1.0)
    unshaded = light.air.ambient[1] + light.air.sunlight[1] * wp.max(-light.air.to_sun[2], 0.0)
    return 1.0 - wp.sqrt(wp.min(illumination(light, p, up, sunlit(light, p, up))[1] / unshaded, 1.0))


@wp.func
def sample_colour(
    things: Things,
    view: View,
    light: Lighting,
    samples: Samples,
    at: int,
    ray: wp.vec3,
    pixel_rad: float,
    actors_only: bool,
):
    """Linear colour, and opacity. `ray` reaches to a depth of one metre."""
    thing = samples.thing[at]
    direction = wp.normalize(ray)
    depth = 1.0 / wp.max(samples.nearness[at], 1.0 / FARTHEST)
    p = view.eye + ray * depth
    if actors_only and (thing < 0 or thing >= things.actors):
        if thing < 0 and samples.nearness[at] > 0.0:
            return wp.vec4(0.0, 0.0, 0.0, shade_on_ground(light, p))
        return wp.vec4()
    colour = wp.vec3()
    if samples.nearness[at] == 0.0:
        colour = sky_colour(light, direction)
    else:
        colour = surface_colour(things, light, thing, samples.face[at], p, direction, depth * pixel_rad)
        colour = wp.lerp(colour, squared(light.air.horizon), depth / (depth + 4.0 * light.air.visibility))
    return wp.vec4(colour[0], colour[1], colour[2], 1.0)


@wp.func
def to_bytes(total: wp.vec4):
    """Display values, multiplied by the opacity."""
    colour = wp.vec4(wp.sqrt(total[0] * total[3]), wp.sqrt(total[1] * total[3]), wp.sqrt(total[2] * total[3]), total[3])
    level = wp.min(colour * 255.0 + wp.vec4(0.5), wp.vec4(255.0))
    return wp.vec4ub(wp.uint8(level[0]), wp.uint8(level[1]), wp.uint8(level[2]), wp.uint8(level[3]))


@wp.kernel
def draw_picture(
    things: Things,
    view: View,
    light: Lighting,
    corners: wp.array(dtype=wp.vec2i),
    per_pixel: int,
    pixel_rad: float,
    actors_only: bool,
    samples: Samples,
    picture: wp.array2d(dtype=wp.vec4ub),
    mask: wp.array2d(dtype=int),
    covered: wp.array(dtype=int),
    seen: wp.array(dtype=int),
):
    """Draws the tiles with these corners one after another, with per_pixel x per_pixel samples to a pixel.

    `mask` gets 1 + the first of the solids that any sample meets, which keeps thin blades. `covered` counts the samples
    that each would have if nothing hid it, and `seen` those that it has.
    """
    to_ray = wp.inverse(view.to_view)
    step = 1.0 / float(per_pixel)
    for tile in range(corners.shape[0]):
        corner = corners[tile]
        draw_tile(things, view, corner, per_pixel, samples, covered)
        for y in range(wp.min(samples.side / per_pixel, picture.shape[0] - corner[1])):
            for x in range(wp.min(samples.side / per_pixel, picture.shape[1] - corner[0])):
                total = wp.vec4()
                colour = wp.vec4()
                shaded = wp.vec2i(-2, -2)  # the thing and the face that `colour` is of
                first = int(things.solids)
                for j in range(per_pixel):
                    for i in range(per_pixel):
                        at = (y * per_pixel + j) * samples.side + x * per_pixel + i
                        thing = samples.thing[at]
                        face = int(samples.nearness[at] > 0.0)  # which tells the ground from the sky
                        if thing >= 0 and thing < things.solids:
                            face = samples.face[at]
                            seen[thing] = seen[thing] + 1
                            first = wp.min(first, thing)
                        if thing != shaded[0] or face != shaded[1]:
                            shaded = wp.vec2i(thing, face)
                            u = float(corner[0] + x) + (float(i) + 0.5) * step
                            v = float(corner[1] + y) + (float(j) + 0.5) * step
                            ray = to_ray * wp.vec3(u, v, 1.0)
                            colour = sample_colour(things, view, light, samples, at, ray, pixel_rad, actors_only)
                        total += colour
                picture[corner[1] + y, corner[0] + x] = to_bytes(total * (step * step))
                if first < things.solids:
                    mask[corner[1] + y, corner[0] + x] = first + 1
