import { render } from "preact";
import { App } from "./shell/app.tsx";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/map.css";
import "./styles/source.css";

render(<App />, document.body);
