// The API's interactive docs: Swagger UI, signed in with the page's cookie.

import { CSRF_HEADER, get } from "./lib/api.js";

function showDocs() {
  globalThis.SwaggerUIBundle({
    url: "openapi.json",
    domNode: document.querySelector("main"),
    validatorUrl: null, // by default the schema's address goes to a public validator
    defaultModelsExpandDepth: 0,
    requestInterceptor: (request) => ({
      ...request,
      headers: { ...request.headers, ...CSRF_HEADER },
    }),
  });
}

get("session").then(showDocs, () => location.replace("./#/docs"));
