"""The command line and recipes."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import command, make_yolo, start, tiny_recipe, write

import uavlit
from uavlit import UserError
from uavlit.config.recipes import load
from uavlit.config.schema import FitConfig

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--data.real.path", "nowhere"], "nowhere does not exist"),
        (["--data.real.path", "null"], "Set data.real.path"),
        (["--optimizer.lrr", "0.1"], "unknown key 'optimizer.lrr'. Did you mean 'lr'?"),
        (["--trainer.max_epoch", "3"], "Did you mean 'max_epochs'?"),
        (["--data.test.night.pth", "x"], "Did you mean 'path'?"),
        (["--data.real.exclude_poses", "[prone]"], "no box has the pose 'prone'"),
        (["--model.size", "xl"], "model.size cannot be 'xl'"),
        (["--model.strides", "[8, 32]"], "each twice the one before"),
        (["--data.image_size", "100"], "multiple of the coarsest stride"),
        (["--trainer.max_time", "5"], "DD:HH:MM:SS"),
        (["--trainer.default_root_dir", "x"], "Use --out instead"),
        (["--model.neck", "bifpn"], "model.neck cannot be 'bifpn'"),
        (["--model.neck.class_path", "nowhere.Neck"], "Cannot import nowhere.Neck"),
        (["--model.neck.class", "a.B"], "model.neck.class_path must be set"),
        (["--model.loss.objectness_gain", "2"], "has no objectness_gain"),
        (["--trainer.devices", "2", "--trainer.sync_batchnorm", "true"], "sync_batchnorm needs GPUs"),
        (["--trainer.accelerator", "abacus"], "trainer:"),
        (["--eval.by", "altitude"], "Did you mean 'altitude_m'?"),
        (["--model.init_from", "gone.ckpt"], "no checkpoint at"),
        (["--config", "conf/cpuu.yaml"], "Did you mean 'conf/cpu.yaml'?"),
        (["--resum"], "Did you mean '--resume'?"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(spots, tmp_path, words, cause):
    code, _, message = command("fit", "--config", tiny_recipe(tmp_path, spots), "--out", tmp_path / "run", *words)
    assert (code, message.count("\n")) == (2, 1)
    assert cause in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("modle: {size: n}", r"mine\.yaml: unknown key 'modle'\. Did you mean 'model'"),
        ("seed: 1\nmodel:\n\tsize: n", r"mine\.yaml, line 3"),
        ("seed: 1\nseed: 2", "line 2.*'seed' is given twice"),
        ("optimizer:\n  lr: 0,01", r"optimizer\.lr cannot be '0,01'"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("extends: mine.yaml", "extends itself"),
        ("a: &a [*a]", "the limit"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        load(FitConfig, write(tmp_path / "mine.yaml", text))


def test_recipes_merge_key_by_key_and_a_later_budget_replaces_an_earlier_one(tmp_path):
    mine = write(
        tmp_path / "mine.yaml",
        "\ufefftrainer:\r\n  max_time: 10:00:00:00\r\noptimizer: {lr: 1e-3}\r\nmodel.fusion.init: 0.5",
    )
    config = load(FitConfig, ["conf/paper/af_yolo.yaml", mine], {"model.size": "m"})
    assert (config.trainer.max_epochs, config.trainer.max_seconds) == (None, 864_000)
    assert (config.optimizer.lr, config.optimizer.name, config.model.size) == (0.001, "sgd", "m")
    assert (config.model.fusion.init, config.model.fusion.learn) == (0.5, True)


def test_an_empty_section_changes_nothing(tmp_path):
    assert load(FitConfig, ["conf/cpu.yaml", write(tmp_path / "mine.yaml", "model:\n# size: m\ntrainer:\n")]) == load(
        FitConfig, "conf/cpu.yaml"
    )


@pytest.mark.parametrize(
    "recipe",
    sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("conf/**/*.yaml") if path.parent.name != "sim"),
)
def test_shipped_recipes_load_from_any_folder(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load(FitConfig, recipe) == load(FitConfig, ROOT / recipe)


def test_help_imports_nothing_heavy():
    script = """import sys; from uavlit.cli import main
try: main(["fit", "--help"])
finally: print({"numpy", "torch", "pydantic"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


LAYERS = [
    {"cli", "__main__", "__init__"},
    {"commands"},
    {"tuning"},
    {"training"},
    {"simulation", "reporting"},
    {"inference"},
    {"models", "data", "evaluation"},
    {"config", "io"},
]
CONFINED = {
    "lightning": {"training", "tuning"},
    "wandb": {"training"},
    "ray": {"tuning", "io", "simulation"},
    "torch": {"models", "training", "inference", "evaluation"},
}


def test_imports_run_one_way():
    depth = {name: number for number, names in enumerate(LAYERS) for name in names}
    for file in [*ROOT.glob("uavlit/**/*.py"), *ROOT.glob("sim/**/*.py")]:
        parts = file.relative_to(ROOT).with_suffix("").parts
        own = "simulation" if parts[0] == "sim" else parts[1]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    package, inner, *_ = f"{getattr(node, 'module', alias.name)}.{alias.name}".split(".")
                    assert own in CONFINED.get(package, {own}), (file, package)
                    if package == "uavlit" and inner in depth and inner != own and depth.get(own) != 0:
                        assert depth.get(own, len(LAYERS)) < depth[inner] or {own, inner} == {"config", "io"}, (
                            file,
                            inner,
                        )


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    data = make_yolo(tmp_path, names=("épi",))
    process = start("inspect", data, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "\\xe9pi" in process.communicate(timeout=100)[0]


def test_a_short_budget_cuts_the_pre_training_short_too_and_a_longer_one_does_not():
    def stage_steps(keys):
        recipe = {"trainer.max_steps": 560, "pretrain.trainer.max_steps": 2240}
        return load(FitConfig, recipe, keys).pretrain["trainer"]["max_steps"]

    assert [stage_steps({"trainer.max_steps": steps}) for steps in (2, 1000)] == [2, 2240]
    assert stage_steps({"trainer.max_steps": 2, "pretrain.trainer.max_steps": 9}) == 9


def test_an_unknown_key_within_a_list_is_named():
    code, _, message = command("sim", "--meshes", "[{path: a.obj, size_m: 1, colour: x}]")
    assert (code, "unknown key 'meshes.0.colour'" in message) == (2, True)


def test_the_version_and_a_reader_that_leaves_early(spots):
    assert (
        subprocess.check_output([sys.executable, "-m", "uavlit", "--version"], text=True)
        == f"uavlit {uavlit.__version__}\n"
    )
    process = start("inspect", spots, "--json", stdout=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_checkpoint_on_an_install_without_torch_is_explained(trained, spots, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from uavlit.cli import main; sys.exit(main(sys.argv[1:]))"
    words = ["predict", "--ckpt", trained / "last.ckpt", "--source", spots, "--out", tmp_path / "found.json"]
    ran = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n"), "an .onnx file" in ran.stderr) == (2, 1, True)


def test_onnx_runtime_starts_with_its_telemetry_off():
    script = """import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime": print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from uavlit.inference.engines.onnx import import_onnxruntime
import_onnxruntime(); print(os.environ.get("ORT_DISABLE_TELEMETRY"))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "None"]


def test_a_timm_backbone_turns_the_hubs_telemetry_off():
    script = """from uavlit.models.backbones.timm import TimmBackbone
TimmBackbone("resnet10t", [8, 16], False, {})
from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"""
    variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and "TRACK" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=variables).strip() == "True"
