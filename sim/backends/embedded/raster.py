# mypy: ignore-errors
# ruff: noqa: RUF046, UP018
# Warp compiles these functions from their source: annotations are values, and int(0) declares a variable.
"""Finds the triangle that is seen at each sample.

A point in view is depth * (u, v, 1), with u and v counted in samples. In that form a triangle that reaches behind the
camera needs no clipping (Olano and Greer, 1997). Buffers hold nearness, which is 1 / depth.
"""

import warp as wp

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False})


@wp.struct
class Things:
    """Placed models: the actors, then the scenery's solids, then its decals, which lie flat on the ground."""

    vertices: wp.array(dtype=wp.vec3)
    faces: wp.array(dtype=wp.vec3i)
    parts: wp.array(dtype=wp.uint8)
    spans: wp.array(dtype=wp.vec3i)  # of each thing's model: its first vertex, its first face, and the face after it
    to_world: wp.array(dtype=wp.mat33)
    rotations: wp.array(dtype=wp.mat33)
    origins: wp.array(dtype=wp.vec3)
    palettes: wp.array3d(dtype=float)  # [thing, part, field of Paint]. One more than the things: the ground's
    actors: int
    solids: int  # the actors among them


@wp.struct
class View:
    eye: wp.vec3
    to_view: wp.mat33  # from an offset in the world to depth * (u, v, 1), in pixels
    order: wp.array(dtype=int)  # the things that may be in view, decals first
    boxes: wp.array(dtype=wp.vec4)  # round each of them


@wp.struct
class Samples:
    """A square of them. Each array has a value for every sample, row by row."""

    side: int
    nearness: wp.array(dtype=float)
    thing: wp.array(dtype=int)  # -1 for the ground or the sky
    face: wp.array(dtype=int)
    last_drawn: wp.array(dtype=int)  # whether it was hidden there or not


@wp.func
def bounds(a: wp.vec3, b: wp.vec3, c: wp.vec3, side: int):
    """The first and last column and row that a triangle may cover."""
    last = float(side - 1)
    most = wp.max(a, wp.max(b, c))
    right = wp.min(a[0] - last * a[2], wp.min(b[0] - last * b[2], c[0] - last * c[2]))
    below = wp.min(a[1] - last * a[2], wp.min(b[1] - last * b[2], c[1] - last * c[2]))
    if wp.min(most) < 0.0 or wp.max(right, below) > 0.0:  # wholly behind, or beyond one side
        return wp.vec4i(0, 0, -1, -1)
    if wp.min(a[2], wp.min(b[2], c[2])) <= 0.0:
        return wp.vec4i(0, 0, side - 1, side - 1)
    p = a * (1.0 / a[2])
    q = b * (1.0 / b[2])
    r = c * (1.0 / c[2])
    low = wp.min(p, wp.min(q, r))
    high = wp.max(p, wp.max(q, r))
    return wp.vec4i(
        rounded_up(low[0], last), rounded_up(low[1], last), rounded_down(high[0], last), rounded_down(high[1], last)
    )


@wp.func
def rounded_up(value: float, last: float):
    """Within 0 and last + 1. Truncation is far quicker than ceil on a CPU."""
    return int(wp.clamp(value, 0.0, last + 1.0) + 0.9999)


@wp.func
def rounded_down(value: float, last: float):
    """Within -1 and last."""
    return int(wp.clamp(value, -1.0, last) + 1.0) - 1


@wp.func
def narrowed(span: wp.vec2, edge: wp.vec3, row: float):
    """The part of a row's span that lies inside an edge: where edge . (u, row, 1) is not negative."""
    rest = edge[1] * row + edge[2]
    if edge[0] > 0.0:
        return wp.vec2(wp.max(span[0], -rest / edge[0]), span[1])
    if edge[0] < 0.0:
        return wp.vec2(span[0], wp.min(span[1], -rest / edge[0]))
    if rest < 0.0:
        return wp.vec2(1.0, -1.0)
    return span


@wp.func
def draw_thing(things: Things, thing: int, to_samples: wp.mat33, eye: wp.vec3, samples: Samples):
    """Returns the number of samples that it would cover if nothing hid it."""
    span = things.spans[thing]
    matrix = to_samples * things.to_world[thing]
    shift = to_samples * (things.origins[thing] - eye)
    is_decal = thing >= things.solids
    side = samples.side
    last = float(side - 1)
    covered = int(0)
    for face in range(span[1], span[2]):
        corners = things.faces[face]
        a = matrix * things.vertices[span[0] + corners[0]] + shift
        b = matrix * things.vertices[span[0] + corners[1]] + shift
        c = matrix * things.vertices[span[0] + corners[2]] + shift
        box = bounds(a, b, c, side)
        if box[0] > box[2] or box[1] > box[3]:
            continue
        normal = wp.cross(b - a, c - a)
        volume = wp.dot(normal, a)
        if volume == 0.0:
            continue
        plane = normal / volume  # nearness = plane . (u, v, 1)
        facing = wp.sign(volume)
        first = wp.cross(a, b - a) * facing
        second = wp.cross(b, c - b) * facing
        third = wp.cross(c, a - c) * facing
        for row in range(box[1], box[3] + 1):
            v = float(row)
            inside = narrowed(narrowed(narrowed(wp.vec2(float(box[0]), float(box[2])), first, v), second, v), third, v)
            start = row * side
            for column in range(rounded_up(inside[0], last), rounded_down(inside[1], last) + 1):
                at = start + column
                if is_decal:  # each lies over those before it
                    samples.thing[at] = thing
                    continue
                if samples.last_drawn[at] != thing:
                    samples.last_drawn[at] = thing
                    covered += 1
                nearness = plane[0] * float(column) + plane[1] * v + plane[2]
                if nearness > samples.nearness[at]:
                    samples.nearness[at] = nearness
                    samples.thing[at] = thing
                    samples.face[at] = face
    return covered


@wp.func
def to_samples_of(view: View, corner: wp.vec2i, per_pixel: int):
    """For a tile with this top left pixel. Sample (0, 0) lies half a sample inside it."""
    n = float(per_pixel)
    return (
        wp.mat33(n, 0.0, -n * float(corner[0]) - 0.5, 0.0, n, -n * float(corner[1]) - 0.5, 0.0, 0.0, 1.0) * view.to_view
    )


@wp.func
def draw_tile(
    things: Things, view: View, corner: wp.vec2i, per_pixel: int, samples: Samples, covered: wp.array(dtype=int)
):
    """Fills `samples`, and adds to what each thing covers. The ground is the plane z = 0."""
    to_samples = to_samples_of(view, corner, per_pixel)
    ground = wp.inverse(to_samples)[2] / wp.max(-view.eye[2], 1.0e-3)
    for row in range(samples.side):
        for column in range(samples.side):
            at = row * samples.side + column
            samples.nearness[at] = wp.max(ground[0] * float(column) + ground[1] * float(row) + ground[2], 0.0)
            samples.thing[at] = -1
            samples.last_drawn[at] = -1
    left = float(corner[0])
    top = float(corner[1])
    pixels = float(samples.side / per_pixel)
    for i in range(view.order.shape[0]):
        box = view.boxes[i]
        if box[0] < left + pixels and box[2] > left and box[1] < top + pixels and box[3] > top:
            thing = view.order[i]
            covered[thing] = covered[thing] + draw_thing(things, thing, to_samples, view.eye, samples)


@wp.kernel
def draw_nearness(things: Things, view: View, samples: Samples, covered: wp.array(dtype=int)):
    """A whole view with one sample to a pixel."""
    draw_tile(things, view, wp.vec2i(0, 0), 1, samples, covered)
