// @ts-check
// Creates an app with the official SDK, and prints the link and then the outcome.

const lark = require("@larksuiteoapi/node-sdk");

/** @param {string} name */
const host = (name) => String(process.env[name]).replace("https://", "");

lark
  .registerApp({
    domain: host("FEISHU_ACCOUNTS"),
    larkDomain: host("LARK_ACCOUNTS"),
    addons: {
      preset: false,
      scopes: { tenant: ["im:resource"] },
      events: { items: { tenant: ["im.message.receive_v1"] } },
      callbacks: { items: ["card.action.trigger"] },
    },
    onQRCodeReady: ({ url }) => console.log(url),
  })
  .then(
    (app) => console.log(app.client_id, app.client_secret, app.user_info?.open_id, app.user_info?.tenant_brand),
    (error) => console.log(error.code),
  );
