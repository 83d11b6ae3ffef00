// One job through the npm package. Prints its seconds, without the loading of the component.
// Usage: node.mjs drain QUEUE FILE | put CONTAINER NAME FILE | get CONTAINER NAME FILE
import { dirname } from "node:path";
import { connect } from "../../packages/node/index.js";

const [job, ...names] = process.argv.slice(2);
const file = names.pop() ?? "";
const connectionString = process.env.AZURE_STORAGE_CONNECTION_STRING;
const connection = connect({ connectionString }, { directories: [dirname(file)] });

const began = performance.now();
if (job === "drain") connection.drainQueue(names[0], { file }, {});
else if (job === "put") connection.putObject({ container: names[0], name: names[1], file }, {});
else connection.getObject({ container: names[0], name: names[1], file });
console.log((performance.now() - began) / 1000);
