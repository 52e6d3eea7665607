// Uploads a file as a multipart POST, which is many times faster than a Dash callback.
// One file opens the upload dialog, which detects its type if it was dropped. Several go to the Setup page.
// The `upload` store holds an UploadState, as defined in app/dashboard/upload_state.py.
(() => {
  const SETUP_PATH = "/setup";
  const DIALOG_DELAY_MS = 10;
  const UNAUTHORIZED_STATUS = 401;
  const fileInput = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
  document.body.append(fileInput);
  const setProps = (id, props) => dash_clientside.set_props(id, props);
  let clickedFileType = null;
  let latestUpload = null;
  let stagingQueue = Promise.resolve(); // Drops are sent in turn, so that they share one indicator.
  let pastedForm = null; // The name and text behind the open dialog, if they were pasted.

  // Returns the types of the visible upload buttons, and that of the last filled one.
  function getPageFileTypes() {
    const buttons = [...document.querySelectorAll("[data-upload]")].filter((button) => button.offsetParent);
    return {
      page_file_types: buttons.map((button) => button.dataset.upload),
      fallback_file_type: buttons.findLast((button) => button.dataset.variant === "filled")?.dataset.upload,
    };
  }

  // Returns why this page takes no file, or undefined if it does. The server enforces the role.
  function getRefusal() {
    const { dataset } = document.getElementById("uploader");
    if (!dash_clientside.live.getSource()) return dataset.noTerritoryMessage;
    if (document.querySelector(".view.viewer")) return dataset.viewerMessage;
  }

  function showError(message) {
    const notification = { action: "show", id: message, message, color: "red", autoClose: false, withBorder: true };
    setProps("notifications", { sendNotifications: [notification] });
  }

  async function uploadFile(file, fileType) {
    const upload = {
      file_name: file.name,
      size_bytes: file.size,
      displayed_storm: new URLSearchParams(location.search).get("storm"),
      ...getPageFileTypes(),
      nonce: Math.random(),
    };
    latestUpload = upload;
    pastedForm = null;
    // The preview callback reports the error for a file without an `upload_id`.
    if (file.size <= Number(document.getElementById("uploader").dataset.maxBytes)) {
      const request = await postFiles("/uploads", "file", [file]);
      if (upload !== latestUpload) return;
      upload.upload_id = request.response?.id;
    }
    clearPreview();
    setProps("upload-file-type", { value: fileType });
    setProps("upload-subject", { value: "", placeholder: "" });
    setProps("upload", { data: upload });
    // Dash sends the preview's request from a timer. The server then works while the dialog renders.
    setTimeout(() => setProps("upload-dialog", { opened: true, title: file.name }), DIALOG_DELAY_MS);
  }

  // Shows the progress, and resolves to the ended request. `fetch` reports no upload progress.
  async function postFiles(url, fieldName, files) {
    const { dataset } = document.getElementById("uploader");
    const showProgress = (fraction) => {
      const sendingMessage = dataset.sendingMessage.replace("{percent}", `${Math.floor(100 * fraction)}%`);
      dataset.status = fraction < 1 ? sendingMessage : dataset.readingMessage;
    };
    showProgress(0);
    const body = new FormData();
    for (const file of files) body.append(fieldName, file);
    const request = new XMLHttpRequest();
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => showProgress(loaded / total);
    request.open("POST", url);
    request.send(body);
    await new Promise((resolve) => (request.onloadend = resolve));
    delete dataset.status;
    return request;
  }

  async function stageFiles(files, territoryId) {
    const { dataset } = document.getElementById("uploader");
    const startUrl = location.href;
    const request = await postFiles(`/uploads/staged?territory_id=${territoryId}`, "files", files);
    if (request.status === UNAUTHORIZED_STATUS) return location.reload();
    if (request.status < 200 || request.status >= 300) {
      showError(request.response?.message ?? dataset.failureMessage);
    } else if (location.pathname === SETUP_PATH) {
      dash_clientside.live.refresh();
    } else if (location.href === startUrl) {
      dash_clientside.url.navigate({ href: `${SETUP_PATH}?territory=${territoryId}` });
    }
  }

  // `fileType` is null for dropped files.
  function uploadFiles(files, fileType) {
    if (!files.length) return;
    const refusal = getRefusal();
    if (refusal) return showError(refusal);
    if (files.length === 1 && location.pathname !== SETUP_PATH) {
      uploadFile(files[0], fileType);
      return;
    }
    const territoryId = dash_clientside.live.getSource().territory_id;
    stagingQueue = stagingQueue.then(() => stageFiles(files, territoryId));
  }

  function uploadPastedText(fileType) {
    const nameInput = document.getElementById("pasted-name");
    const name = nameInput.value.trim().replaceAll("/", " ");
    if (!name) {
      nameInput.focus();
      return;
    }
    setProps("paste-popover", { opened: false });
    const text = document.getElementById("pasted-text").value;
    uploadFile(new File([text], `${name}.txt`), fileType);
    pastedForm = { name, text };
  }

  // Reopens the paste form with its text, so that a rejected table can be corrected.
  function restorePastedForm() {
    setProps("pasted-name", { value: pastedForm.name });
    setProps("pasted-text", { value: pastedForm.text });
    setProps("paste-popover", { opened: true });
    pastedForm = null;
  }

  function setDropHintVisible(isVisible) {
    const uploader = document.getElementById("uploader");
    if (!uploader) return;
    const refusal = getRefusal();
    uploader.dataset.dropMessage = refusal ?? uploader.dataset.hint;
    uploader.classList.toggle("drop-target", isVisible);
    uploader.classList.toggle("refusing", Boolean(refusal));
  }

  function clearPreview() {
    setProps("upload-preview", { children: null });
    setProps("upload-submit", { disabled: true });
  }

  // The nonce makes the store change if the same correction is made to the next file.
  function sendCorrection(control) {
    setProps("upload-correction", { data: { ...control, nonce: Math.random() } });
  }

  // The preview's selects are native, and come without options. See app/dashboard/upload_preview.py.
  const previewObserver = new MutationObserver(() => {
    for (const select of document.querySelectorAll("select[data-control]:empty")) {
      select.append(...JSON.parse(select.dataset.options).map(({ label, value }) => new Option(label, value)));
      select.value = JSON.parse(select.dataset.control).initial_value;
    }
  });

  window.dash_clientside ??= {};
  dash_clientside.upload = {
    publishCorrection() {
      const [controls] = dash_clientside.callback_context.inputs_list;
      const changed = controls.find(({ id, value }) => (value ?? "") !== id.initial_value);
      if (changed) sendCorrection(changed);
    },

    handleToggle(isOpen, upload, submittedId) {
      if (isOpen) {
        previewObserver.observe(document.body, { childList: true, subtree: true });
        return;
      }
      previewObserver.disconnect();
      clearPreview();
      if (upload?.upload_id && upload.upload_id !== submittedId && !upload.is_staged) {
        setProps("upload-canceled", { data: upload.upload_id });
      }
    },
  };

  addEventListener("change", ({ target }) => {
    if (!target.matches("select[data-control]")) return;
    sendCorrection({ id: JSON.parse(target.dataset.control), value: target.value });
  });

  fileInput.addEventListener("change", () => {
    uploadFiles([...fileInput.files], clickedFileType);
    clickedFileType = null;
    fileInput.value = ""; // Otherwise selecting the same file again would fire no event.
  });

  addEventListener("click", (event) => {
    const pasteButton = event.target.closest("[data-paste]");
    if (pasteButton) uploadPastedText(pasteButton.dataset.paste);
    if (event.target.closest("#upload-cancel")) {
      setProps("upload-dialog", { opened: false });
      if (pastedForm) restorePastedForm();
    }
    const uploadButton = event.target.closest("[data-upload]");
    if (uploadButton) {
      clickedFileType = uploadButton.dataset.upload;
      fileInput.click();
    }
  });

  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDropHintVisible(true);
  });
  addEventListener("dragleave", (event) => {
    const hasLeftWindow = !event.relatedTarget;
    if (hasLeftWindow) setDropHintVisible(false);
  });
  addEventListener("drop", (event) => {
    event.preventDefault();
    setDropHintVisible(false);
    uploadFiles([...event.dataTransfer.files], null);
  });
})();
