import { createApp } from "./app.ts";
import { ROUTES } from "./route-table.ts";

export default createApp(ROUTES);
