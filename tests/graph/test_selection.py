import pytest

import kgalign
from kgalign.graph.selection import of_types

ZOO = """
@prefix : <http://zoo.example/> .
@prefix foaf: <http://xmlns.com/foaf/0.1/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Cat rdfs:subClassOf :Feline . :Feline rdfs:subClassOf :Mammal, :Cat .
:Dog rdfs:subClassOf :Mammal .
:tom a :Cat . :rex a :Dog . :ann a foaf:Person . :bob a :Person . :cage :holds :tom .
"""
PLAIN = [("ac/dc", "knows", "b/c")]


@pytest.fixture
def zoo(tmp_path):
    (tmp_path / "zoo.ttl").write_text(ZOO)
    return tmp_path / "zoo.ttl"


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "Customers.csv").write_text("id,name\n1,Ann Lee\n2,Bob Ray\n")
    (folder / "pets.csv").write_text("id,name,type\n1,Tom,cat\n2,Rex,Guide dog\n3,Kit,cat\n")
    return folder, {"tables": {"pets": {"columns": {"type": "class"}}}}


def chosen(task, *types):
    return [
        sorted(name.removeprefix("http://zoo.example/") for name in own.filter(mask).to_pylist())
        for own, mask in zip(
            (task.left.entities, task.right.entities), of_types(task, types), strict=True
        )
    ]


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("dog", ["rex"]),
        (":Dog", ["rex"]),
        ("z:Dog", ["rex"]),
        ("MAMMAL", ["rex", "tom"]),
        ("Feline", ["tom"]),
        ("Person", ["ann", "bob"]),
        ("foaf:Person", ["ann"]),
        ("<http://zoo.example/Person>", ["bob"]),
    ],
)
def test_a_class_takes_in_its_subclasses_and_leaves_an_untyped_graph_whole(zoo, name, members):
    assert chosen(kgalign.load(zoo, PLAIN), name) == [members, ["ac/dc", "b/c"]]


def test_no_types_restrict_nothing(zoo):
    task = kgalign.load(zoo, PLAIN)
    assert [int(mask.sum()) for mask in of_types(task, ())] == list(task.sizes)


def test_each_graph_may_have_its_own_word(zoo, shop):
    task = kgalign.load(zoo, shop[0], schemas=(None, shop[1]))
    assert chosen(task, "Person", "customers") == [["ann", "bob"], ["Customers/1", "Customers/2"]]
    assert chosen(task, "Cat") == [["tom"], ["pets/1", "pets/3"]]
    assert chosen(task, "Dog", "guide dog") == [["rex"], ["pets/2"]]


def test_a_type_that_is_missing_is_refused_with_those_that_are_there(zoo, shop):
    task = kgalign.load(zoo, shop[0], schemas=(None, shop[1]))
    with pytest.raises(kgalign.InputError, match=r"of the right graph.*are 'pets' \(3\), 'cat'"):
        of_types(task, ["Person"])
    with pytest.raises(kgalign.InputError, match=r"'Persn' is in neither.*mean 'person'.*/Cat'"):
        of_types(task, ["Cat", "Persn"])
    with pytest.raises(kgalign.InputError, match="in neither graph"):
        of_types(task, ["http://other.example/Cat"])
    with pytest.raises(kgalign.InputError, match="right graph has no classes or tables"):
        of_types(kgalign.load(PLAIN, PLAIN), ["ac"])
