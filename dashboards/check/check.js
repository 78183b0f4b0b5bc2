// @ts-check
// Runs each panel's transformations and units through @grafana/data, on results from a live Prometheus.
// Usage: node check.js PANELS.json
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** @typedef {{ metric: Record<string, string>, value: [number, string] }} Sample */
/** @typedef {{ id: string, value: any }} Property */
/**
 * @typedef {object} Panel
 * @property {string} type
 * @property {string} title
 * @property {{ id: string, options: any }[]} [transformations]
 * @property {{ defaults: { unit: string }, overrides: { matcher: { options: string }, properties: Property[] }[] }} fieldConfig
 */

const require = createRequire(import.meta.url);
// The library expects a window while it loads. This dependency of its must load first, or it wants a document too.
require("react-use");
const stub = () => {};
Object.assign(globalThis, { window: { location: {}, addEventListener: stub, localStorage: { getItem: stub } } });
if (!("navigator" in globalThis)) Object.assign(globalThis, { navigator: { language: "en-US", languages: ["en-US"], userAgent: "" } });
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

const transformers = Object.values(grafana.standardTransformers);
grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(transformers)].map((/** @type {any} */ t) => ({ id: t.id, name: t.name, transformation: () => Promise.resolve(t) })),
);
const units = new Set(grafana.getValueFormats().flatMap((/** @type {any} */ group) => group.submenu.map((/** @type {any} */ unit) => unit.value)));

/**
 * The frame that Grafana's Prometheus data source makes of an instant query in table format.
 * @param {string} refId
 * @param {Sample[]} samples
 * @param {boolean} alone
 */
function tableFrame(refId, samples, alone) {
  const labels = [...new Set(samples.flatMap((sample) => Object.keys(sample.metric)))].sort();
  return grafana.toDataFrame({
    refId,
    fields: [
      { name: "Time", type: "time", values: samples.map(() => 0) },
      ...labels.map((name) => ({ name, type: "string", values: samples.map((sample) => sample.metric[name] ?? "") })),
      { name: alone ? "Value" : `Value #${refId}`, type: "number", values: samples.map((sample) => Number(sample.value[1])) },
    ],
  });
}

/**
 * @param {Panel} panel
 * @param {Record<string, { result: Sample[] }>} results
 */
async function checkTable(panel, results) {
  const queries = Object.entries(results);
  const frames = queries.map(([refId, data]) => tableFrame(refId, data.result, queries.length === 1));
  // The rows are those of the first query whose value is shown.
  const first = panel.transformations?.[0].options.include.names.find((/** @type {string} */ name) => name.startsWith("Value"));
  const lead = frames.find((frame) => frame.fields.some((/** @type {any} */ field) => field.name === first)) ?? frames[0];
  for (const { id } of panel.transformations ?? []) {
    assert.ok(grafana.standardTransformersRegistry.getIfExists(id), `${id} is no transformation, and would be skipped in silence`);
  }
  const tables = await lastValueFrom(grafana.transformDataFrame(panel.transformations, frames));
  assert.equal(tables.length, 1, "the queries did not merge into one table");
  const [table] = tables;
  const titles = table.fields.map((/** @type {any} */ field) => grafana.getFieldDisplayName(field, table));
  // A client need not have a name, nor a stall a holder, and Prometheus drops an empty label.
  const optional = ["sent by", "last client", "snapshot held by"];
  const overrides = panel.fieldConfig.overrides.filter(({ matcher }) => !optional.includes(matcher.options) || titles.includes(matcher.options));
  assert.deepEqual(
    titles,
    overrides.map((override) => override.matcher.options),
  );
  const keys = table.fields.filter((/** @type {any} */ field) => field.type === "string");
  const rows = new Set(Array.from({ length: table.length }, (_, row) => keys.map((/** @type {any} */ field) => field.values[row]).join("\n")));
  if (queries.length > 1) assert.equal(rows.size, table.length, "a row was split in two");
  assert.equal(table.length, lead.length, "the table has other rows than its first value");

  const cells = overrides.map(({ properties }, column) => {
    const unit = properties.find((property) => property.id === "unit")?.value;
    assert.ok(units.has(unit), `${unit} is no unit`);
    const field = { ...table.fields[column], config: { unit } };
    const value = field.values.find((/** @type {unknown} */ v) => v !== undefined && v !== null && v !== "" && !Number.isNaN(v));
    const shown = grafana.formattedValueToString(grafana.getDisplayProcessor({ field, theme: grafana.createTheme() })(value));
    if (field.type === "string") assert.equal(shown, value, "a label was shown as a number");
    else assert.match(shown, /^-?\d/);
    return shown.slice(0, 24);
  });
  return `${table.length} rows, such as: ${cells.join(" | ")}`;
}

/** @type {{ panel: Panel, results: Record<string, { result: Sample[] }> }[]} */
const panels = JSON.parse(readFileSync(process.argv[2], "utf8"));
let failed = 0;
for (const { panel, results } of panels) {
  try {
    assert.ok(units.has(panel.fieldConfig.defaults.unit), `${panel.fieldConfig.defaults.unit} is no unit`);
    if (panel.type === "table") console.log(`${panel.title}: ${await checkTable(panel, results)}`);
  } catch (error) {
    console.error(`${panel.title}: ${error}`);
    failed++;
  }
}
console.log(`${panels.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 || panels.length === 0 ? 1 : 0;
