"""Generated tables of people, whose keys say who each row is."""

import random
from itertools import combinations

from command_line import write_rows

COLUMNS = ("name", "born", "street", "city", "phone")


def word(rng, syllables=3):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(syllables))


def person(number):
    rng = random.Random(number)
    return {
        "name": f"{word(random.Random(rng.randrange(60)))} {word(rng, 4)}".title(),
        "born": f"{rng.randrange(1930, 2005)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
        "street": f"{rng.randrange(1, 200)} {word(rng)} road",
        "city": word(random.Random(-rng.randrange(25))).title(),
        "phone": f"0{rng.randrange(20, 99)} {rng.randrange(10**6, 10**7)}",
    }


def rows(numbers, source="", noise=True):
    """A row for each number, keyed `number/source/copy`. With `noise`, two of its cells differ."""
    found, seen = [], {}
    for number in numbers:
        seen[number] = seen.get(number, 0) + 1
        key = f"{number}/{source}/{seen[number]}"
        row, rng = person(number), random.Random(key)
        if noise:
            column = rng.choice(("name", "street"))
            at = rng.randrange(3, len(row[column]))
            row[column] = row[column][:at] + rng.choice("qwxy") + row[column][at + 1 :]
            row[rng.choice(COLUMNS[1:])] = ""
        found.append({"id": key} | row)
    return found


def write(path, table):
    return write_rows(path, [table[0].keys(), *(row.values() for row in table)], ",")


def who(key):
    return key.rpartition(":")[2].partition("/")[0]


def links_of(run):
    return {(row["left"], row["right"]) for row in run.links.to_pylist()}


def true_links(left, right):
    return {(a["id"], b["id"]) for a in left for b in right if who(a["id"]) == who(b["id"])}


def groups(keys, labels):
    found = {}
    for key, label in zip(keys, labels, strict=True):
        found.setdefault(label, set()).add(key)
    return {frozenset(group) for group in found.values()}


def clusters_of(run):
    return groups(run.clusters["entity"].to_pylist(), run.clusters["cluster"].to_pylist())


def true_clusters(*tables):
    keys = [row["id"] for table in tables for row in table]
    return groups(keys, map(who, keys))


def pairs_in(clusters):
    return {pair for cluster in clusters for pair in combinations(sorted(cluster), 2)}


def f1(found, truth):
    return 2 * len(found & truth) / (len(found) + len(truth))
