// Settings: models, keys and local models.

import { h } from "../../web/static/dom.js";
import {
  badge,
  button,
  dialog,
  field,
  form,
  iconButton,
  meter,
  select,
  toast,
} from "../../web/static/widgets.js";
import { item, labelled, list, removeButton, section, submitButton } from "./page.js";
import { act, app, asked, call, problem } from "./shell.js";

const SOURCES = {
  environment: "key from the environment",
  keyring: "key in the keyring",
  file: "key saved",
};
const KINDS = ["openai-compatible", "ollama", "llama.cpp", "openai", "anthropic", "gemini"];

export function models() {
  const known = asked("models/listing");
  if (!known) return null;
  const choose = (model, workers) =>
    act("models/choose", { model, workers }).then(() => toast("Saved, for new conversations."));
  const submit = ({ model, workers }) =>
    choose(model.trim(), workers.split(/[\s,]+/).filter(Boolean));
  return [
    section(
      "Planner and workers",
      "The planner reads and plans, and the workers write. With no worker, one model does everything.",
      form(
        ".fields",
        submit,
        field("Planner", "model", {
          value: known.model,
          required: true,
          list: "refs",
          placeholder: "provider/model",
        }),
        field("Workers, separated by commas", "workers", {
          value: known.workers.join(", "),
          list: "refs",
          placeholder: "None",
        }),
        submitButton("Save"),
      ),
      h(
        "datalist",
        { id: "refs" },
        known.known.map((value) => h("option", { value })),
      ),
    ),
    section(
      "Providers and keys",
      "A key goes to the system's keyring, or else to a file that only you can read. It is never shown again.",
      list(known.providers.map((it) => provider(it, known, choose))),
    ),
    section(
      "Add a provider",
      "A server of your own, or any service that speaks one of these protocols.",
      providerForm(),
    ),
  ];
}

function providerForm() {
  return form(
    ".fields",
    (fields) => act("models/add_provider", fields),
    field("Name", "name", { required: true, placeholder: "lab" }),
    labelled("Protocol", select(KINDS, undefined, { name: "kind" })),
    field("Address", "url", { required: true, placeholder: "http://HOST:PORT/v1" }),
    submitButton("Add provider"),
  );
}

function provider({ id, title, variable, source, planner, url }, known, choose) {
  const askForKey = () => {
    const save = ({ key }) => act("models/save_key", { provider: id, key }).then(() => box.close());
    const box = dialog(
      `Key for ${title}`,
      form(
        ".fields",
        save,
        field("API key", "key", { type: "password", required: true, autofocus: true }),
        submitButton("Save key"),
      ),
    );
  };
  const browse = async () => {
    const refs = await call("models/offered", { provider: id });
    const use = (model, workers) => () => choose(model, workers).then(() => box.close());
    const row = (ref) =>
      item(
        ref,
        "",
        button("Planner", use(ref, known.workers)),
        known.model && button("Worker", use(known.model, [ref])),
      );
    const box = dialog(`Models of ${title}`, list(refs.map(row), "It lists no models."));
  };
  const fromOutside = source === "environment";
  const enter =
    id === "chatgpt"
      ? button("Sign in", () => act("models/sign_in"))
      : button(source ? "Replace key" : "Set key", askForKey, "", {
          "aria-label": `Set the key for ${title}`,
        });
  return item(
    [title, source && badge(SOURCES[source], "good")],
    fromOutside ? variable : url,
    (source || !planner) &&
      button("Models", browse, "quiet", { "aria-label": `Models of ${title}` }),
    source &&
      !fromOutside &&
      removeButton(
        `the key for ${title}`,
        "Its models stop working until you set another.",
        "models/remove_key",
        { provider: id },
      ),
    !fromOutside && enter,
  );
}

export function localModels() {
  const { downloads } = app.state;
  const entries = asked("local/listing", {}, app.state.downloads_ended);
  const row = ({
    id: name,
    summary,
    size,
    memory_gb,
    fits,
    recommended,
    pulled,
    running,
    used,
  }) => {
    const download = downloads[name];
    const labels = (label) => ({ "aria-label": `${label} ${name}` });
    const controls =
      download && !download.failed
        ? [
            meter("Downloading", download.done, download.total),
            iconButton("cross", `Pause the download of ${name}`, () =>
              act("local/cancel", { name }),
            ),
          ]
        : [
            running && button("Stop", () => act("local/stop", { name }), "quiet", labels("Stop")),
            pulled &&
              !used &&
              button("Use as worker", () => act("local/use", { name }), "", labels("Use")),
            !pulled &&
              button("Download", () => act("local/pull", { name }), "", labels("Download")),
          ];
    const badges = [
      used && badge("in use", "busy"),
      pulled && badge(running ? "running" : "downloaded", "good"),
      recommended && badge("best fit"),
      !fits && badge("too large for this machine", "warn"),
    ];
    return item(
      [name, ...badges],
      `${summary}\n${download && !download.failed ? download.says : `${size} · needs ${memory_gb} GB of memory`}`,
      controls,
    );
  };
  const failures = Object.values(downloads)
    .filter((it) => it.failed)
    .map((it) => problem(it.says));
  return (
    entries &&
    section(
      "Local models",
      "They run on this machine, free of charge. A download that is paused or cut off goes on where it stopped.",
      failures,
      list(entries.map(row)),
    )
  );
}
