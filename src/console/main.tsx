import { render } from "preact";
import { App } from "./shell/app.tsx";
import { finishLogin } from "./shell/login-flow.ts";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/map.css";
import "./styles/source.css";
import "./styles/lists.css";
import "./styles/pipeline.css";
import "./styles/variable.css";
import "./styles/terminal.css";
import "./styles/usage.css";

await finishLogin();
render(<App />, document.body);
