"""Bake sim/assets/people.npz: eight bodies in every stance, from the `anny` body model.

    pip install anny==0.6.2 && python tools/bake_people.py

anny (Apache-2.0, on CC0 MakeHuman data) writes a cache of several hundred megabytes, so uavlit ships
its output instead of depending on it. Meshes are in metres: x forward, y left, z up, resting on z = 0.
"""

from pathlib import Path

import anny
import numpy as np
import torch
import trimesh
from scipy.spatial.transform import Rotation

from uavlit.simulation.assets.people import Part

OUT = Path(__file__).parents[1] / "sim/assets/people.npz"
CLOTH_M = 0.018  # anny has no clothes: the covered skin is pushed outwards by this much
FROM_ANNY = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])  # anny faces -y

# gender, age, muscle, weight (anny's 0..1 scales), and height in metres
BODIES = [
    (0.0, 0.70, 0.6, 0.5, 1.78),
    (1.0, 0.70, 0.4, 0.4, 1.64),
    (0.0, 0.85, 0.4, 0.9, 1.72),
    (1.0, 0.85, 0.4, 0.8, 1.60),
    (0.0, 0.65, 0.8, 0.6, 1.86),
    (1.0, 0.65, 0.6, 0.5, 1.72),
    (0.0, 0.55, 0.4, 0.3, 1.66),
    (1.0, 0.40, 0.5, 0.5, 1.40),
]

# Degrees swung forwards from hanging straight down: (left, right) thigh, shin, upper arm and forearm.
# Then how far the trunk leans forwards, and how far the legs and the arms spread sideways.
STANCES = {
    "stand": ((0, 0), (-3, -3), (-3, -3), (10, 10), 0, 3, 10),
    "chat": ((6, -4), (-8, -5), (5, 0), (100, 70), 3, 5, 10),
    "step": ((16, -8), (-8, -28), (-10, 10), (2, 30), 3, 1, 9),
    "walk": ((-16, 24), (-32, 10), (18, -20), (42, -6), 4, 2, 10),
    "stride": ((28, -20), (16, -38), (-26, 24), (-10, 55), 5, 2, 12),
    "run": ((-18, 48), (-75, -8), (35, -42), (115, 45), 12, 4, 20),
    "sit": ((78, 78), (-5, -5), (38, 38), (72, 72), 12, 13, 16),
    "squat": ((100, 100), (-38, -38), (30, 30), (85, 85), 32, 18, 12),
    "prone": ((0, 0), (-5, -5), (-5, -5), (0, 0), 0, 7, 28),
}

# The first bone of each limb segment, and the bone at its far end.
SEGMENTS = [
    ("upperleg01", "lowerleg01"),
    ("lowerleg01", "foot"),
    ("upperarm01", "lowerarm01"),
    ("lowerarm01", "wrist"),
]
PART_OF_BONE = {
    "root": Part.HIPS,
    "pelvis": Part.HIPS,
    "spine05": Part.HIPS,
    "upperleg": Part.THIGH,
    "lowerleg": Part.SHIN,
    "foot": Part.SHOE,
    "toe": Part.SHOE,
    "spine": Part.TORSO,
    "clavicle": Part.TORSO,
    "shoulder": Part.TORSO,
    "upperarm": Part.SLEEVE,
    "lowerarm": Part.FOREARM,
}


def bone_turns(model: anny.Anny, joints: np.ndarray, stance: tuple) -> np.ndarray:
    """Each bone's rotation away from the rest pose, (bones, 3, 3), in our axes."""
    *swings, lean, leg_spread, arm_spread = stance
    bone = model.bone_labels.index
    turns = {bone("spine05"): Rotation.from_euler("y", lean, degrees=True)}
    for (start, end), swing in zip(SEGMENTS, swings, strict=True):
        spread = leg_spread if "leg" in start else arm_spread
        for side, sign, angle in zip("LR", (1, -1), np.radians(swing), strict=True):
            first, last = bone(f"{start}.{side}"), bone(f"{end}.{side}")
            wanted = [np.sin(angle), sign * np.tan(np.radians(spread)), -np.cos(angle)]
            turns[first] = Rotation.align_vectors([wanted], [joints[last] - joints[first]])[0]
            turns[bone(f"foot.{side}")] = Rotation.identity()
    for index, parent in enumerate(model.bone_parents):
        turns.setdefault(index, turns.get(parent, Rotation.identity()))
    return np.stack([turns[index].as_matrix() for index in range(model.bone_count)])


def face_parts(model: anny.Anny) -> np.ndarray:
    """The `Part` of each triangle, from the bone that moves it most."""
    strongest = model.vertex_bone_indices.gather(1, model.vertex_bone_weights.argmax(1, True))[:, 0]
    bones = np.array(model.bone_labels)[strongest[model.faces[:, 0]].numpy()]
    parts = np.array([next((p for k, p in PART_OF_BONE.items() if b.startswith(k)), Part.SKIN) for b in bones])
    rest = model()
    x, y, z = (rest["rest_vertices"][0][model.faces].mean(1).numpy() @ FROM_ANNY.T).T
    eye_x, _, eye_z = FROM_ANNY @ rest["rest_bone_heads"][0, model.bone_labels.index("eye.L")].numpy()
    parts[(bones == "head") & ((z > eye_z + 0.035) | (x < eye_x - 0.06))] = Part.HAIR
    middle = np.median(x[parts == Part.TORSO])
    parts[(parts == Part.TORSO) & (abs(y) < 0.06) & (x > middle)] = Part.CHEST
    parts[(parts == Part.TORSO) & (abs(y) < 0.12) & (x < middle)] = Part.BACK
    return parts.astype(np.uint8)


def main() -> None:
    model = anny.Anny(topology="notoes_collapse10pc", pose_parameterization="world-orient", skinning_method="lbs")
    faces, parts = model.faces.numpy(), face_parts(model)
    covered = np.unique(faces[parts != Part.SKIN])
    baked = np.zeros((len(BODIES), len(STANCES), faces.max() + 1, 3), np.float16)
    for body, (*shape, height) in enumerate(BODIES):
        phenotype = dict(zip(("gender", "age", "muscle", "weight"), shape, strict=True))
        rest = model(phenotype_kwargs=phenotype)
        joints = rest["rest_bone_heads"][0].numpy() @ FROM_ANNY.T
        scale = height / np.ptp(rest["rest_vertices"][0, :, 2].numpy())
        for column, (name, stance) in enumerate(STANCES.items()):
            turns = FROM_ANNY.T @ bone_turns(model, joints, stance) @ FROM_ANNY
            poses = rest["rest_bone_poses"].clone()
            poses[0, :, :3, :3] = torch.from_numpy(turns).to(poses) @ poses[0, :, :3, :3]
            posed = model(pose_parameters=poses, phenotype_kwargs=phenotype)["vertices"][0].numpy()
            vertices = posed @ FROM_ANNY.T * scale
            normals = trimesh.Trimesh(vertices, faces, process=False).vertex_normals
            vertices[covered] += CLOTH_M * normals[covered]
            if name == "prone":
                vertices = Rotation.from_euler("y", 90, degrees=True).apply(vertices)
            low, high = vertices.min(0), vertices.max(0)
            baked[body, column] = vertices - [*(low + high)[:2] / 2, low[2]]
    np.savez_compressed(OUT, vertices=baked, faces=faces.astype(np.uint16), parts=parts, stances=list(STANCES))


if __name__ == "__main__":
    main()
