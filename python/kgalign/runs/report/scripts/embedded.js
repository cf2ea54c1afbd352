// Starts the static report, whose data is inside the page.

async function readEmbedded(name) {
  const { type, textContent } = byId(`${name}-data`);
  if (type === "application/json") return JSON.parse(textContent);
  const bytes =
    Uint8Array.fromBase64?.(textContent) ?? Uint8Array.from(atob(textContent), (c) => c.charCodeAt(0));
  const unpacked = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(unpacked).json();
}

drawReport(readEmbedded).catch((error) => {
  put("report", html("p", { class: "warning" }, `This browser could not read the report: ${error}`));
  throw error;
});
