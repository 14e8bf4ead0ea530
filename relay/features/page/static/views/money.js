// The books: net worth by month, and each settlement's report.

import { address } from "../address.js";
import { FROM_FILES_MS, ONCE_MS, useCall } from "../api.js";
import { number, t } from "../language.js";
import { Heading, Item, List, Loaded, Prose, Section } from "../parts.js";
import { html } from "../vendor/preact.js";

const PACE = { restMs: FROM_FILES_MS };
const won = (amount) => `${number(amount)}원`;
const signed = (amount) => `${amount > 0 ? "+" : ""}${won(amount)}`;

export function Money({ values: { report } }) {
  const reports = useCall("finance.reports", {}, PACE);
  if (report) return html`<${Report} day=${report} />`;
  return html`
    <${Heading} title=${t("Money")} />
    <${Loaded} from=${reports}>${({ device, reports: all }) => device
      ? html`<p class="empty">${t("The books are on {device}. Run “relay web” there to see them.", { device })}</p>`
      : html`
        <${History} />
        <${Section} title=${t("Reports")}>
          <${List} empty=${t("Nothing has been settled yet. “relay settle” writes the first report.")}>
            ${all.map((each) => html`
              <${Item} key=${each.as_of} title=${each.title} href=${address("money", { report: each.as_of })} detail="순자산 ${won(each.net_worth)}"
                tone=${each.is_overtaken ? "warn" : "idle"} note=${each.is_overtaken && t("The books have changed since this was written.")} />`)}
          <//>
        <//>`}
    <//>`;
}

function History() {
  const history = useCall("finance.ledger_history", {}, PACE);
  return html`
    <${Loaded} from=${history}>${({ months }) => months.length > 0 && html`
      <div class="pictured" lang="ko">
        <${Chart} key=${JSON.stringify(months)} />
        <div class="card prose">
          <table class="figures">
            <thead><tr><th>월</th><th>순자산</th><th>순입금</th><th>평가손익</th></tr></thead>
            <tbody>${[...months].reverse().map(({ month, net_worth: worth, moved_in: moved, gain }) => html`
              <tr><td>${month}</td><td>${won(worth)}</td><td>${signed(moved)}</td><td>${signed(gain)}</td></tr>`)}
            </tbody>
          </table>
        </div>
      </div>`}
    <//>`;
}

/** Drawing is slow, so it is done again only when its key, the figures, has changed. */
function Chart() {
  const chart = useCall("finance.chart", {}, { restMs: ONCE_MS });
  return html`<div><${Loaded} from=${chart}>${({ png }) => picture(png) || html`<p class="empty">${t("A chart needs two months.")}</p>`}<//></div>`;
}

function Report({ day }) {
  const report = useCall("page.report", { as_of: day }, PACE);
  return html`
    <${Heading} title=${report.data?.title ?? t("Report")}><a href="#money">${t("All reports")}</a><//>
    <${Loaded} from=${report}>${({ html: markup, png }) => html`
      <div class="pictured" lang="ko">${picture(png)}<div class="card"><${Prose} markup=${markup} /></div></div>`}
    <//>`;
}

function picture(png) {
  return png && html`<img class="chart" src="data:image/png;base64,${png}" alt="월별 순자산과 평가손익" />`;
}
