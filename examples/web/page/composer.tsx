import { convertFileListToFileUIParts, type FileUIPart } from "ai";
import { type KeyboardEvent, type ReactNode, useState } from "react";

interface Props {
  label: string;
  text?: string;
  children?: ReactNode;
  onSend(text: string, files: FileUIPart[]): unknown;
  /** Present while a turn runs. */
  onStop?(): unknown;
  /** Present when a message is edited. */
  onCancel?(): unknown;
}

export function Composer({ label, children, onSend, onStop, onCancel, ...first }: Props): ReactNode {
  const [text, setText] = useState(first.text ?? "");
  const [files, setFiles] = useState<FileUIPart[]>([]);
  const canSend = !onStop && (text.trim() !== "" || files.length > 0);

  function send(): void {
    if (!canSend) return;
    onSend(text, files);
    setText("");
    setFiles([]);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Escape") onCancel?.();
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    send();
  }

  async function attach(input: HTMLInputElement): Promise<void> {
    const added = await convertFileListToFileUIParts(input.files ?? undefined);
    setFiles((all) => [...all.filter(({ url }) => !added.some((one) => one.url === url)), ...added]);
    input.value = "";
  }

  return (
    <div className="composer">
      <textarea
        aria-label={label}
        placeholder="Ask Codex to do something"
        // biome-ignore lint/a11y/noAutofocus: typing is what the page is for
        autoFocus
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="row">
        {onCancel ? (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        ) : (
          <label className="attach">
            Add an image
            <input
              type="file"
              accept="image/png,image/jpeg,image/gif,image/webp"
              multiple
              onChange={({ target }) => attach(target)}
            />
          </label>
        )}
        {files.map((file) => (
          <button key={file.url} type="button" onClick={() => setFiles(files.filter((one) => one !== file))}>
            {file.filename} ×
          </button>
        ))}
        <span className="gap" />
        {children}
        <button type="button" className="primary" disabled={!onStop && !canSend} onClick={onStop ?? send}>
          {onStop ? "Stop" : onCancel ? "Save" : "Send"}
        </button>
      </div>
    </div>
  );
}
