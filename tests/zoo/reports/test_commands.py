import zipfile
from xml.etree import ElementTree

import pytest
from PIL import Image

import task2vec
from task2vec.zoo import Zoo
from tests.factories import made_up_embedding, made_up_expert
from tests.zoo.reports.makers import HOSTILE


def texts(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.parametrize("figure", ["map", "distances", "errors"])
def test_a_zoo_is_plotted_with_names_as_text(run, zoo, tmp_path, figure):
    for file in (tmp_path / "a.svg", tmp_path / "a.PNG", tmp_path / "a.svg", tmp_path / "a.PNG"):
        assert run("plot", figure, "--zoo", zoo.folder, "-o", file, "--json").json["file"]
    assert HOSTILE[1] in texts(tmp_path / "a.svg")
    assert any(text.startswith("_<img") for text in texts(tmp_path / "a.svg"))
    with Image.open(tmp_path / "a.PNG") as picture:
        assert (picture.format, picture.width) == ("PNG", 960)


@pytest.mark.parametrize("figure", ["map", "size", "speed", "layers"])
def test_a_recommendation_is_plotted(run, ranking, tmp_path, figure):
    task = ranking.zoo.folder.parent / "photos"
    run("plot", figure, "--task", task, "--zoo", ranking.zoo.folder, "-o", tmp_path / "a.svg")
    task2vec.plot(ranking, tmp_path / "b.svg", figure)
    assert any(HOSTILE[1] in text for text in texts(tmp_path / "a.svg"))
    assert texts(tmp_path / "a.svg") == texts(tmp_path / "b.svg")


def test_an_empty_zoo_and_one_of_a_single_task_say_so(run, tmp_path):
    zoo, page = Zoo.init(tmp_path / "zoo"), tmp_path / "a.html"
    run("report", "--zoo", zoo.folder, "-o", page)
    assert "The zoo is empty." in page.read_text()
    zoo.add_task("one", made_up_embedding(0))
    run("report", "--zoo", zoo.folder, "-o", page)
    assert page.read_text().count("only one task") == 1
    assert "only one task" in run("plot", "--zoo", zoo.folder, "-o", tmp_path / "a.png").error


@pytest.mark.parametrize("tasks", [2, 15])
def test_tasks_that_are_all_alike_are_drawn(tmp_path, tasks):
    zoo = Zoo.init(tmp_path / "zoo")
    for number in range(tasks):
        zoo.add_task(f"copy {number}", made_up_embedding(0))
    assert task2vec.report(zoo, tmp_path / "a.html").read_text().count("<svg") == 2


def test_small_errors_get_distinct_ticks_and_a_name_of_wide_letters_is_cut_sooner(tmp_path):
    zoo, name = Zoo.init(tmp_path / "zoo"), "葉" * 20
    with zoo.store.writing() as records:
        records.add_task(name, made_up_embedding(0))
        for expert, score in (("a", 0.99), ("b", 0.98)):
            records.add_expert(made_up_expert(expert))
            records.set_outcome(name, expert, "accuracy", score)
    words = texts(task2vec.plot(zoo, tmp_path / "a.svg", "errors"))
    ticks = [word for word in words if word.endswith("%")]
    assert len(set(ticks)) == len(ticks) > 2
    assert f"{name[:6]}…{name[:5]}" in words


def test_no_other_file_is_replaced_and_refusals_come_before_the_work(run, zoo, tmp_path):
    Image.new("RGB", (4, 4)).save(photo := tmp_path / "photo.png")
    (page := tmp_path / "index.html").write_text("mine")
    assert "it is kept" in run("plot", "--zoo", zoo.folder, "-o", photo).error
    assert "it is kept" in run("recommend", "absent", "--report", page).error
    assert ".html" in run("report", "--zoo", zoo.folder, "-o", tmp_path / "a.pdf").error
    assert "Did you mean 'errors'" in run("plot", "eror", "--zoo", zoo.folder, "-o", "a.svg").error
    assert "--task" in run("plot", "size", "-o", "a.svg").error
    assert page.read_text() == "mine"


def test_images_are_in_a_report_only_when_asked_for_and_never_in_an_export(run, ranking, tmp_path):
    folder, page = ranking.zoo.folder.parent, tmp_path / "a.html"
    command = ("recommend", folder / "photos", "--zoo", ranking.zoo.folder, "--report", page)
    assert run(*command, "--json").json["ranking"][0]["expert"] == ranking.winner.name
    assert "image/jpeg" not in page.read_text()

    outcome = run(*command, "--thumbnails", folder / "photos", "--thumbnails", folder / "t0")
    assert page.read_text().count("image/jpeg") == 1
    assert "No task on the page is named t0" in outcome.err

    ranking.zoo.export(tmp_path / "zoo.zip")
    with zipfile.ZipFile(tmp_path / "zoo.zip") as export:
        assert all(name.endswith((".json", ".safetensors")) for name in export.namelist())
