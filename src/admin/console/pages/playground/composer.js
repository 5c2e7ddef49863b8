// The form in which a message is written, and files are attached to it.

import { examplesOf } from "../../lib/commands.js";
import { fill, h, icon } from "../../lib/dom.js";
import { shortened, size } from "../../lib/format.js";
import { showOutcome } from "../../views/outcome.js";
import { crossButton } from "../../views/widgets.js";

/** In bytes. As base64 they must fit the 32 MiB of one message. */
const LARGEST_FILES = 24_000_000;

const SHOWN_EXAMPLES = 4;

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

async function attachmentOf(file) {
  return { filename: file.name, mediaType: file.type || "application/octet-stream", size: file.size, raw: await base64Of(file) };
}

/** Gives `{element, showExamples(card)}`. `onEdit` runs when the draft has changed, and `onSend` when it has become a turn. */
export function composerView(conversation, { onEdit, onSend }) {
  const { kept } = conversation;
  const examples = h("div.chips.examples");
  const attached = h("ul.chips", { "aria-label": "Attached files" });
  const chooser = h("input", { type: "file", multiple: true, hidden: true, onchange: () => attach([...chooser.files]) });
  const input = h("textarea", {
    rows: 2,
    "aria-label": "Message",
    "data-shortcut": true,
    placeholder: "Write a message. Enter sends it.",
    title: "Shift+Enter starts a line. Files can be pasted or dropped here.",
    oninput: () => edit({ draft: input.value }),
    onkeydown,
    onpaste: (event) => takeFiles(event, event.clipboardData),
  });

  function fileChip(file) {
    const remove = () => {
      edit({ files: kept.files.filter((other) => other !== file) });
      input.focus();
    };
    const note = file.raw === undefined ? "not kept: attach it again" : size(file.size);
    const button = crossButton(`Remove ${file.filename}`, remove);
    return h("li.chip.row", null, h("bdi", null, file.filename), h("span.muted", null, note), button);
  }

  function draw() {
    if (input.value !== kept.draft) input.value = kept.draft;
    attached.replaceChildren(...kept.files.map(fileChip));
  }

  function edit(changes) {
    Object.assign(kept, changes);
    conversation.save();
    draw();
    onEdit();
  }

  async function attach(files) {
    chooser.value = "";
    try {
      const total = [...kept.files, ...files].reduce((sum, file) => sum + file.size, 0);
      if (total > LARGEST_FILES) {
        throw new Error(`One message takes files of up to ${size(LARGEST_FILES)}, and these have ${size(total)}.`);
      }
      const added = await Promise.all(files.map(attachmentOf));
      edit({ files: [...kept.files, ...added] });
    } catch (error) {
      showOutcome("bad", error.message);
    }
  }

  function takeFiles(event, transfer) {
    if (transfer.files.length === 0) return;
    event.preventDefault();
    attach([...transfer.files]);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!kept.draft.trim() && kept.files.length === 0) return;
    conversation.submitDraft();
    draw();
    onSend();
  }

  function exampleButton(text) {
    const onclick = () => {
      edit({ draft: text });
      input.focus();
    };
    return h("button.small", { type: "button", title: shortened(text), onclick }, shortened(text));
  }

  function showExamples(card) {
    fill(examples, examplesOf(card).slice(0, SHOWN_EXAMPLES).map(exampleButton));
  }

  const attachButton = h(
    "button",
    { type: "button", "aria-label": "Attach files", title: "Attach files", onclick: () => chooser.click() },
    icon("M20 11l-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 5l-8 8a1.7 1.7 0 0 1-2.5-2.5L15 7"),
  );
  const element = h(
    "form.composer",
    { onsubmit, ondragover: (event) => event.preventDefault(), ondrop: (event) => takeFiles(event, event.dataTransfer) },
    examples,
    attached,
    h("div.row", null, input, chooser, attachButton, h("button.primary", null, "Send")),
  );
  draw();
  return { element, showExamples };
}
