// Numbers and names as text.

const whole = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const fixed = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits));
const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);

// An IRI's last part that is more than a number, for each step of a path.
const short = (identifier) => identifier.replace(/(?:^|(?<= > ))\w+:\/\/\S*[/#](?=[^/#\d])/g, "");
const called = ({ name, identifier }) => name || identifier;

// One word of a POSIX shell, which no command takes for an option.
function quoted(word) {
  if (/^\w[\w@%+=:,./-]*$|^[./][\w@%+=:,./-]*$/.test(word)) return word;
  return `'${word.replace(/^-/, "./-").replaceAll("'", "'\\''")}'`;
}
