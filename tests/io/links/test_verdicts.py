"""Files of links that also hold non-matches, as people and other tools write them."""

import pandas as pd
import pytest
from spelling import pairs, set_aside

from kgalign.errors import InputError
from kgalign.io import load, resolve_links

LEFT, RIGHT = ([(f"{side}{n}", "r", f"{side}0") for n in range(5)] for side in ("l:a", "r:b"))
MATCHES, OTHERS = {("l:a0", "r:b0"), ("l:a1", "r:b1")}, {("l:a2", "r:b3")}
CELL = (
    "<map><Cell><entity1 rdf:resource='l:a{}'/><entity2 rdf:resource='r:b{}'/>"
    "<measure>{}</measure><relation>{}</relation></Cell></map>"
)


def table(header, yes, no, row="{},{},{}"):
    rows = [(*pair, yes) for pair in sorted(MATCHES)] + [(*pair, no) for pair in OTHERS]
    return "".join(
        f"{line}\n" for line in [*[header] * bool(header), *(row.format(*r) for r in rows)]
    )


def judged(source, graphs=(LEFT, RIGHT)):
    task = load(*graphs, links=source)
    return pairs(task), pairs(task, task.rejected_links)


@pytest.mark.parametrize(
    "header", ["left,right,match", "Left ID,Right ID,Is Match?", "id1,id2,label", ""]
)
@pytest.mark.parametrize(
    ("yes", "no"),
    [
        *(
            pair.split("/")
            for pair in ("1/0", "1/-1", "1.0/0.0", "y/n", "Yes/NO", "TRUE/False", "T/F")
        ),
        *(pair.split("/") for pair in ("match/non-match", "same/different", "positive/negative")),
        *(
            pair.split("/")
            for pair in ("accept/reject", "WAHR/FALSCH", "✓/✗", "0.9/0.02", "97%/3%")
        ),
    ],
)
def test_spellings_of_a_verdict(write, header, yes, no):
    assert judged(write("l.csv", table(header, yes, no))) == (MATCHES, OTHERS)


@pytest.mark.parametrize(
    "text",
    [
        table("left,right,judgement", "positive", "negative"),
        table("left,right,what I think", "duplicate", "not a duplicate"),
        table("left,right,confidence", "0.8", "0.01"),
        table("left,right,score", "93", "4"),
        table("left;right;score", "0,8", "0,0", "{};{};{}"),
        table("abt,buy,label", 1, 0),
        table("crm_id,crm_name,erp_id,erp_name,match", 1, 0, "{},Ann,{},Anne,{}"),
        table("left,right,score,human_review", "yes", "no", "{},{},0.9,{}"),
        table("left,right,relation", "same", "different"),
        table(",left,right,label", 1, 0, "0,{},{},{}"),
        table("left,right,score,match", "yes", "no", "{},{},0.99,{}"),
        table("left,right,score,confidence", "0.9", "0", "{},{},-7.5,{}"),
        table("left,right,match,checked", "y", "n", "{},{},{},no"),
        table("left,right,decision", "yes", "no", "'{},{},{}"),
        "#key=_id\n" + table("_id,ltable_id,rtable_id,gold", 1, 0, "5,{},{},{}"),
        table(
            "match_weight,unique_id_l,unique_id_r,name_l,name_r,gamma_name",
            8,
            -9,
            "{2},{0},{1},A,B,0",
        ),
        table("match_weight,match_probability,id_l,id_r,match_key", 0.9, 0.001, "1,{2},{0},{1},0"),
        table("SrcEntity\tTgtEntity\tScore", 1.0, 0.0, "{}\t{}\t{}"),
        table("", 0.2, 0, "{}|{}|=|{}|CLS") + "l:a4|r:b4|<|0.9|CLS\n",
        table("", 0.95, 0, "<{}>\t<{}>\t{}"),
        table("", 0.95, 0, '"{}","{}",{}'),
        table("", "owl:sameAs", "owl:differentFrom", "{0} {2} {1} ."),
        table(
            "subject_id,predicate_id,object_id,predicate_modifier",
            "",
            "Not",
            "{},skos:exactMatch,{},{}",
        ),
        table(
            "subject_id,predicate_id,object_id,mapping_justification,confidence,reviewer_agreement",
            *("", -0.9, "{},skos:exactMatch,{},semapv:LexicalMatching,0.3,{}"),
        ),
    ],
    ids=lambda value: "",
)
def test_what_people_and_tools_write(write, text):
    assert judged(write("l.txt", text)) == (MATCHES, OTHERS)


def test_typed_verdicts(write):
    frame = pd.DataFrame(
        [(*pair, pair in MATCHES) for pair in MATCHES | OTHERS], columns=["id_a", "id_b", "same"]
    )
    frame.to_excel(book := write("l.xlsx", ""), index=False)
    for source in (frame, book, write("l.parquet", frame.to_parquet()), frame.values.tolist()):
        assert judged(source) == (MATCHES, OTHERS)


def test_different_from_in_rdf(write):
    text = "@prefix owl: <http://www.w3.org/2002/07/owl#> .\n"
    text += table("", "owl:sameAs", "owl:differentFrom", "<{1}> {2} <{0}> .")
    assert judged(write("l.ttl", text)) == (MATCHES, OTHERS)


def test_in_an_oaei_file_only_equivalence_counts(write):
    cells = [(0, 0, 1, "="), (1, 1, 0.3, "EquivRelation"), (2, 3, 0.0, "=")]
    cells += [(4, 4, 1, sign) for sign in ("&lt;=", "&gt;=", "&lt;", "%", "InstanceOf")]
    text = f"<Alignment>{''.join(CELL.format(*cell) for cell in cells)}</Alignment>"
    assert judged(write("l.rdf", text)) == (MATCHES, OTHERS)


@pytest.mark.parametrize(
    ("column", "cell"),
    [("match", "unsure"), ("match", ""), ("score", "0.3"), ("score", ""), ("label", "?")],
)
def test_a_pair_in_doubt_is_neither(write, column, cell):
    path = write("l.csv", table(f"left,right,{column}", 1, 0) + f"l:a4,r:b4,{cell}\n")
    assert judged(path) == (MATCHES, OTHERS)
    assert set_aside(load(LEFT, RIGHT, links=path)) == {"pairs with no decision": 1}


@pytest.mark.parametrize(
    ("header", "first", "last"),
    [
        ("note", "", "looked it up"),
        ("label", "Paris {}", "Rome"),
        ("source", "crm", "wiki"),
        ("fold", 1, 0),
    ],
)
def test_a_further_column_may_be_harmless(write, header, first, last):
    text = table(f"left,right,{header}", first, last).format(1, 2)
    assert judged(write("l.csv", text)) == (MATCHES | OTHERS, set())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            table("left,right,match", "yes", "nope"),
            "l.csv:4: 'nope' under 'match' is not a decision",
        ),
        (table("left,right,label", 1, 2), "l.csv:4: '2' under 'label' is no verdict"),
        (table("left,right,label", "A", "B"), "l.csv:2: 'A' under 'label' is not a decision"),
        (table("left,right,is_different", 0, 1), "l.csv:2: '0' under 'is_different' might be"),
        (table("left,right,Treffer", "ja", "nein"), "l.csv:2: 'ja' under 'Treffer' might be"),
        (table("left,right,call", "M", "X"), "l.csv:2: 'M' under 'call' might be a verdict"),
        (table("left,right,distance", 0.1, 0.9), "under 'distance' might be a verdict"),
        (
            table("left,right,note", "seen in 1990", "wrong"),
            "l.csv:4: 'wrong' under 'note' might be",
        ),
        (table("left,right,score,kept", "y", "n", "{},{},0.9,{}"), "'n' under 'kept' might be"),
        (table("", 1, 0, "{},{},0.9,{}"), "l.csv:3: '0' under 'column 4' might be"),
        (
            table("left,right,match,gold", 1, 0, "{},{},1,{}"),
            "l.csv:4: '0' under 'gold' contradicts",
        ),
        (table("left,right,match,reviewer_decision", "yes", "no", "{},{},1,{}"), "contradicts"),
        (table("left,right,exclude", "", "TRUE"), "l.csv:4: 'TRUE' under 'exclude' might be"),
        (table("left,right,match,false_positive", "", "x", "{},{},1,{}"), "'x' under 'false_pos"),
        (table("left,right,is_different", "yes", "yes"), "under 'is_different' might be"),
        (table("left,right,flag", "", "x"), "l.csv:4: 'x' under 'flag' might be"),
        (table("left,right,fuzz_ratio", "9{}", 3).format(9, 0), "under 'fuzz_ratio' might be"),
        (table("left,right,match_type", "exact", "none"), "under 'match_type' might be"),
        (table("left,right,match", "", ""), "no row has a verdict under 'match'"),
        (
            table("left,right,match", 1, 0) + "l:a0,r:b0,0\n",
            "l.csv:5: .* both accepted and rejected",
        ),
    ],
    ids=lambda value: "",
)
def test_what_might_be_a_verdict_and_is_not_understood_is_an_error(write, text, message):
    with pytest.raises(InputError, match=message):
        judged(write("l.csv", text))


def test_splink_s_rows_go_by_their_datasets(write):
    graphs = [write(f"{name}.csv", "id,name\n1,a\n2,b\n3,c\n") for name in ("shop", "crm")]
    text = "source_dataset_l,unique_id_l,source_dataset_r,unique_id_r,clerical_match_score\n"
    text += "crm,1,shop,2,1\nshop,1,crm,3,1\ncrm,2,shop,3,0\ncrm,1,crm,2,1\n"
    assert judged(write("l.csv", text), graphs) == ({("2", "1"), ("1", "3")}, {("3", "2")})
    with pytest.raises(InputError, match="join 3 datasets"):
        judged(write("l.csv", text + "web,1,crm,1,1\n"), graphs)


SSSOM = (
    "subject_id\tpredicate_id\tobject_id\nA:0\tskos:exactMatch\tB:0\nA:1\tskos:exactMatch\tB:1\n"
)


def test_sssom_with_its_metadata_beside_it(write):
    write("m.sssom.yml", "curie_map:\n  A: l:a\n  B: r:b\n")
    assert judged(write("m.sssom.tsv", SSSOM)) == (MATCHES, set())


def test_sssom_for_graphs_that_have_prefixed_names_too(write):
    path = write("m.sssom.tsv", "#curie_map:\n#  A: http://a/\n#  B: r:b\n" + SSSOM)
    assert judged(path, ([("A:0", "r", "A:1")], RIGHT))[0] == {("A:0", "r:b0"), ("A:1", "r:b1")}


def test_a_reference_has_only_the_matches_but_any_pair_can_be_scored(write):
    task, path = load(LEFT, RIGHT), write("l.csv", table("left,right,match", 1, 0))
    graphs = task.left.entities, task.right.entities
    assert pairs(task, resolve_links(path, *graphs).pairs) == MATCHES
    assert pairs(task, resolve_links(path, *graphs, every_pair=True).pairs) == MATCHES | OTHERS
