// Making a passkey and signing with one. Each fills in its button's form and sends it; the server checks the rest.
"use strict";
{
  const ES256 = -7;
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const base64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));
  const credentials = (ids) => ids.filter(Boolean).map((id) => ({ type: "public-key", id: bytes(id) }));

  async function create({ person, name, held }) {
    const made = await navigator.credentials.create({
      publicKey: {
        rp: { name: "Verdict Ledger" },
        user: { id: new TextEncoder().encode(person), name, displayName: name },
        // Nothing rests on this challenge: the next page has the new key sign its enrolment.
        challenge: crypto.getRandomValues(new Uint8Array(32)),
        pubKeyCredParams: [{ type: "public-key", alg: ES256 }],
        excludeCredentials: credentials(held.split(" ")),
        authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
      },
    });
    return { passkey: base64(made.rawId), public_key: base64(made.response.getPublicKey()) };
  }

  async function sign({ field, challenge, passkeys }) {
    const keys = JSON.parse(passkeys);
    const { rawId, response } = await navigator.credentials.get({
      publicKey: {
        challenge: bytes(challenge),
        allowCredentials: credentials(Object.keys(keys)),
        userVerification: "required",
      },
    });
    const assertion = {
      key: keys[base64(rawId)],
      authenticator_data: base64(response.authenticatorData),
      client_data: base64(response.clientDataJSON),
      signature: base64(response.signature),
    };
    return { [field]: JSON.stringify(assertion) };
  }

  function explain(error) {
    if (!window.PublicKeyCredential || error.name === "SecurityError") {
      return "Passkeys need HTTPS and a host name, or localhost. They do not work at an IP address.";
    }
    if (error.name === "InvalidStateError") return "This device already holds one of your passkeys.";
    return `The passkey was not used, and nothing was recorded. ${error.message}`;
  }

  for (const [id, ceremony] of [["create-passkey", create], ["use-passkey", sign]]) {
    const button = document.getElementById(id);
    button?.addEventListener("click", async () => {
      try {
        for (const [name, value] of Object.entries(await ceremony(button.dataset))) {
          button.form.elements[name].value = value;
        }
        button.form.requestSubmit();
      } catch (error) {
        Object.assign(button.form.querySelector("[role=alert]"), { textContent: explain(error), hidden: false });
      }
    });
  }
}
