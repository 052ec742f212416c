# mypy: ignore-errors
# ruff: noqa: RUF046, UP018
# Warp compiles these functions from their source: annotations are values, and int(0) declares a variable.
"""The ray tracer. Colours are display values from 0 to 1, and the ground is the plane z = 0.

A picture is made in two passes. `draw_scenery` draws the stage alone. `draw_actors` draws what moves,
as a colour and a share of the backdrop to keep, so it goes over scenery and photographs alike.
"""

import warp as wp

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False})

FAR = 20000.0
LIFT = 0.004  # metres by which a shadow ray starts clear of its surface
GRAIN_SIDE = 512


@wp.struct
class Group:
    """Placed models under one bounding-volume hierarchy."""

    count: int
    bvh: wp.uint64
    meshes: wp.array(dtype=wp.uint64)
    origins: wp.array(dtype=wp.vec3)
    to_model: wp.array(dtype=wp.mat33)
    first_face: wp.array(dtype=int)  # where each model's triangles begin in `parts`
    parts: wp.array(dtype=wp.uint8)
    colours: wp.array2d(dtype=wp.vec4)  # [instance, part]: red, green, blue, mottling


@wp.struct
class Atmosphere:
    to_sun: wp.vec3
    sunlight: wp.vec3
    ambient: wp.vec3
    zenith: wp.vec3
    horizon: wp.vec3
    cloud_cover: float
    cloud_shift: float
    visibility: float


@wp.struct
class Ground:
    texels: wp.array2d(dtype=wp.vec3ub)  # tiled, and centred on the origin
    texels_per_m: float
    roughness: float
    mean: wp.vec3


@wp.struct
class View:
    eye: wp.vec3
    to_ray: wp.mat33  # (u, v, 1) to a world direction
    focal: float


@wp.struct
class Hit:
    distance: float
    instance: int  # -1 for none
    face: int
    normal: wp.vec3


@wp.func
def nearest(group: Group, origin: wp.vec3, direction: wp.vec3, limit: float):
    hit = Hit()
    hit.distance = limit
    hit.instance = -1
    if group.count > 0:
        i = int(0)
        query = wp.bvh_query_ray(group.bvh, origin, direction)
        while wp.bvh_query_next(query, i, hit.distance):
            # The direction is not normalised again, so distances stay in world metres.
            to_model = group.to_model[i]
            start = to_model * (origin - group.origins[i])
            found = wp.mesh_query_ray(group.meshes[i], start, to_model * direction, hit.distance)
            if found.result:
                hit.distance = found.t
                hit.instance = i
                hit.face = found.face
                normal = wp.normalize(wp.transpose(to_model) * found.normal)
                hit.normal = -wp.sign(wp.dot(normal, direction)) * normal
    return hit


@wp.func
def blocked(group: Group, origin: wp.vec3, direction: wp.vec3, limit: float):
    if group.count > 0:
        i = int(0)
        query = wp.bvh_query_ray(group.bvh, origin, direction)
        while wp.bvh_query_next(query, i, limit):
            to_model = group.to_model[i]
            start = to_model * (origin - group.origins[i])
            if wp.mesh_query_ray_anyhit(group.meshes[i], start, to_model * direction, limit):
                return True
    return False


@wp.func
def grain_at(grain: wp.array2d(dtype=float), u: float, v: float):
    """Tiled fractal noise of zero mean and unit spread, at texel (u, v)."""
    i = int(wp.floor(u))
    j = int(wp.floor(v))
    a = u - float(i)
    wrap = GRAIN_SIDE - 1
    near = wp.lerp(grain[i & wrap, j & wrap], grain[(i + 1) & wrap, j & wrap], a)
    far = wp.lerp(grain[i & wrap, (j + 1) & wrap], grain[(i + 1) & wrap, (j + 1) & wrap], a)
    return wp.lerp(near, far, v - float(j))


@wp.func
def texel(ground: Ground, i: int, j: int):
    wrap = ground.texels.shape[0] - 1
    value = ground.texels[i & wrap, j & wrap]
    return wp.vec3(float(value[0]), float(value[1]), float(value[2]))


@wp.func
def ground_colour(ground: Ground, grain: wp.array2d(dtype=float), p: wp.vec3, footprint: float):
    """Detail finer than `footprint`, the metres one pixel covers, fades out instead of aliasing."""
    middle = float(ground.texels.shape[0] / 2)
    u = p[1] * ground.texels_per_m + middle
    v = p[0] * ground.texels_per_m + middle
    i = int(wp.floor(u))
    j = int(wp.floor(v))
    near = wp.lerp(texel(ground, i, j), texel(ground, i + 1, j), u - float(i))
    far = wp.lerp(texel(ground, i, j + 1), texel(ground, i + 1, j + 1), u - float(i))
    colour = wp.lerp(near, far, v - float(j)) / 255.0
    colour = wp.lerp(colour, ground.mean, footprint / (footprint + 12.0))
    stains = grain_at(grain, p[0] * 3.1, p[1] * 3.1) / (1.0 + footprint * 0.3)
    grit = grain_at(grain, p[1] * 47.0, p[0] * 47.0) / (1.0 + footprint * 8.0)
    return colour * (1.0 + ground.roughness * (stains + grit))


@wp.func
def surface_colour(group: Group, hit: Hit, grain: wp.array2d(dtype=float), p: wp.vec3):
    i = hit.instance
    paint = group.colours[i, int(group.parts[group.first_face[i] + hit.face])]
    q = group.to_model[i] * (p - group.origins[i]) * 40.0
    mottle = grain_at(grain, q[0] + 0.6 * q[2] + float(i) * 37.0, q[1] + 0.8 * q[2])
    return wp.vec3(paint[0], paint[1], paint[2]) * wp.max(1.0 + 0.3 * paint[3] * mottle, 0.0)


@wp.func
def illumination(air: Atmosphere, normal: wp.vec3, shaded: bool):
    light = air.ambient * (0.8 - 0.2 * normal[2])
    if not shaded:
        light += air.sunlight * wp.sqrt(wp.max(wp.dot(normal, air.to_sun), 0.0))
    return light


@wp.func
def through_haze(air: Atmosphere, colour: wp.vec3, distance: float):
    return wp.lerp(colour, air.horizon, distance / (distance + air.visibility))


@wp.func
def sky_colour(air: Atmosphere, grain: wp.array2d(dtype=float), direction: wp.vec3):
    up = wp.max(-direction[2], 0.0)
    colour = wp.lerp(air.horizon, air.zenith, up / (up + 0.22) * 1.22)
    u = direction[0] / (up + 0.2) * 110.0 + air.cloud_shift
    v = direction[1] / (up + 0.2) * 110.0
    density = grain_at(grain, u * 0.4, v * 0.4) + 0.25 * grain_at(grain, v * 2.3, u * 2.3)
    density += 5.0 * (air.cloud_cover - 0.55)
    cloud = wp.vec3(1.0, 1.0, 1.02) * (air.horizon[1] * 1.2 - 0.09 * wp.clamp(density, 0.0, 4.0))
    colour = wp.lerp(colour, cloud, wp.smoothstep(0.0, 1.2, density) * up / (up + 0.04))
    glare = 0.002 / (1.002 - wp.dot(direction, air.to_sun))
    return colour + air.sunlight * glare * 2.0


@wp.func
def sample_ray(view: View, pixel: wp.vec3i, sample: int):
    """`pixel` is (row, column, n) for n x n samples, no two of which share a row or a column."""
    n = pixel[2]
    a = sample / n
    b = sample % n
    u = float(pixel[1]) + (float(a * n + b) + 0.5) / float(n * n)
    v = float(pixel[0]) + (float(b * n + n - 1 - a) + 0.5) / float(n * n)
    return wp.normalize(view.to_ray * wp.vec3(u, v, 1.0))


@wp.func
def ground_distance(eye: wp.vec3, direction: wp.vec3):
    if direction[2] > 1.0e-6:
        return wp.min(-eye[2] / direction[2], FAR)
    return FAR


@wp.kernel
def draw_scenery(
    pixels: wp.array(dtype=wp.vec3i),
    view: View,
    air: Atmosphere,
    scenery: Group,
    ground: Ground,
    grain: wp.array2d(dtype=float),
    image: wp.array2d(dtype=wp.vec3ub),
):
    pixel = pixels[wp.tid()]
    total = wp.vec3()
    for sample in range(pixel[2] * pixel[2]):
        direction = sample_ray(view, pixel, sample)
        hit = nearest(scenery, view.eye, direction, ground_distance(view.eye, direction))
        if hit.distance >= FAR:
            total += sky_colour(air, grain, direction)
        else:
            p = view.eye + direction * hit.distance
            normal = wp.vec3(0.0, 0.0, -1.0)
            if hit.instance >= 0:
                normal = hit.normal
                albedo = surface_colour(scenery, hit, grain, p)
            else:
                footprint = hit.distance / view.focal / wp.sqrt(direction[2])
                albedo = ground_colour(ground, grain, p, footprint)
            shaded = wp.dot(normal, air.to_sun) <= 0.0
            if not shaded:
                start = p + normal * LIFT * (1.0 + hit.distance * 0.01)
                shaded = blocked(scenery, start, air.to_sun, FAR)
            lit = wp.cw_mul(albedo, illumination(air, normal, shaded))
            total += through_haze(air, lit, hit.distance)
    level = wp.min(total * (255.0 / float(pixel[2] * pixel[2])), wp.vec3(255.0))
    level = wp.max(level, wp.vec3())
    image[pixel[0], pixel[1]] = wp.vec3ub(wp.uint8(level[0]), wp.uint8(level[1]), wp.uint8(level[2]))


@wp.kernel
def draw_actors(
    pixels: wp.array(dtype=wp.vec3i),
    view: View,
    air: Atmosphere,
    scenery: Group,
    actors: Group,
    targets: int,
    grain: wp.array2d(dtype=float),
    layer: wp.array2d(dtype=wp.vec4),
    mask: wp.array2d(dtype=wp.int32),
    samples: wp.array2d(dtype=wp.int32),
):
    """`layer` gets the colour to add and the share of the backdrop to hide.

    The first `targets` actors go into `mask` wherever any sample meets them, which keeps thin blades.
    `samples[actor]` counts the rays that would meet the actor but for scenery, and those that do.
    """
    pixel = pixels[wp.tid()]
    up = wp.vec3(0.0, 0.0, -1.0)
    total = wp.vec4()
    for sample in range(pixel[2] * pixel[2]):
        direction = sample_ray(view, pixel, sample)
        hit = nearest(actors, view.eye, direction, ground_distance(view.eye, direction))
        p = view.eye + direction * hit.distance
        if hit.instance >= 0:
            samples[hit.instance, 0] += 1
            if not blocked(scenery, view.eye, direction, hit.distance):
                samples[hit.instance, 1] += 1
                start = p + hit.normal * LIFT
                shaded = blocked(actors, start, air.to_sun, FAR)
                shaded = shaded or blocked(scenery, start, air.to_sun, FAR)
                albedo = surface_colour(actors, hit, grain, p)
                lit = wp.cw_mul(albedo, illumination(air, hit.normal, shaded))
                colour = through_haze(air, lit, hit.distance)
                total += wp.vec4(colour[0], colour[1], colour[2], 1.0)
                if hit.instance < targets:
                    mask[pixel[0], pixel[1]] = hit.instance + 1
        elif hit.distance < FAR and blocked(actors, p + up * LIFT, air.to_sun, FAR):
            hidden = blocked(scenery, view.eye, direction, hit.distance)
            if not hidden and not blocked(scenery, p + up * LIFT, air.to_sun, FAR):
                shadow = 1.0 - air.ambient[1] / illumination(air, up, False)[1]
                total += wp.vec4(0.0, 0.0, 0.0, shadow)
    layer[pixel[0], pixel[1]] = total / float(pixel[2] * pixel[2])
