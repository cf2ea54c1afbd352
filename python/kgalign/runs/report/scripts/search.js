// Finding text, whatever its case and accents.

// Letters that Unicode doesn't take apart, but that people type without their stroke.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ" };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");
// The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. In other
// scripts a mark makes another letter.
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g;
const MOST_WORDS = 16; // of a query: each is a pass over all the text, and more would narrow nothing

function fold(words) {
  if (/[^\0-\x7f]/.test(words)) {
    words = words.normalize("NFKD").toLowerCase().replace(ACCENTS, "");
    words = words.replace(NOT_PLAIN, (letter) => PLAIN_LETTERS[letter]);
  }
  return words.toLowerCase().replaceAll("_", " ");
}

// Searches `count` items, each of which has the texts `textsOf(item)`.
class Finder {
  constructor(count, textsOf) {
    this.textsOf = textsOf;
    this.folded = once(() => range(0, count).map((i) => fold(`\n${textsOf(i).join("\n")}\n`)));
  }

  // Null for an empty query. `has` says whether items hold every word between them. `rank` is 0
  // for the text as it was typed, 1 for it in another spelling, 2 for an identifier's last part,
  // 3 for a start, and 4 otherwise.
  query(typed) {
    if (this.last?.typed !== typed) this.last = { typed, query: this.#query(typed) };
    return this.last.query;
  }

  #query(typed) {
    typed = typed.trim().replace(/^<(\w+:\S*)>$/, "$1");
    const words = fold(typed).split(/\s+/).filter(Boolean);
    if (!words.length) return null;
    const [folded, phrase] = [this.folded(), words.join(" ")];
    const lastPart = new RegExp(`[/#:]${phrase.replace(/[^\w\s]/g, "\\$&")}\n`);
    const [start, exact] = [`\n${phrase}`, `\n${phrase}\n`];
    const rank = (item) => {
      if (folded[item].includes(exact)) return this.textsOf(item).includes(typed) ? 0 : 1;
      return lastPart.test(folded[item]) ? 2 : folded[item].includes(start) ? 3 : 4;
    };
    const holders = [...new Set(words)].slice(0, MOST_WORDS).map((word) => {
      const holds = new Uint8Array(folded.length);
      for (let item = 0; item < holds.length; item++) holds[item] = folded[item].includes(word);
      return holds;
    });
    const has = (item, other = item) => holders.every((holds) => holds[item] || holds[other]);
    return { has, rank };
  }
}

// By rank, and otherwise in their order.
function ranked(items, rank) {
  const ranks = [];
  for (const item of items) (ranks[rank(item)] ??= []).push(item);
  return ranks.flat();
}
