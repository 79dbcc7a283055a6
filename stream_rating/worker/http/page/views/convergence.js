import { ask, inPool } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { count, figures, number, percent, plural, table, text } from "../parts.js";

const FEW = 200;  // matches, below which calibration cannot be judged
const RUNNING = 10_000;  // matches, which the running figures are as sure as
const SETTLED = 0.5;  // the share of a newcomer's sigma that the average player must have lost

export async function convergence(at) {
  const about = await ask(inPool(at.pool));
  const { matches, convergence: now, newcomer, learnt } = about;
  // The mean size of a normal error, summed over the six or so bins that favourites fill.
  const byChance = 0.8 * Math.sqrt((0.22 * 6) / Math.min(Math.max(matches, 1), RUNNING));
  const life = [...about.milestones.filter((each) => each.matches < matches), { ...now, matches }];
  const tree = [
    h("h1", null, "Convergence of ", text(at.pool)),
    h("p", { key: "verdict", id: "verdict", class: "verdict" }, settling(about), " ", calibration(about, byChance)),
    figures([
      ["Matches", count(matches), `among ${plural(about.players, "player")}`],
      newcomer.sigma && ["Mean sigma", number(now.mean_sigma), `a newcomer's is ${number(newcomer.sigma)}`],
      ["Log loss", number(now.log_loss, 3), `a coin's is ${number(now.coin_log_loss, 3)}; lower is better`],
      ["Calibration error", number(now.calibration_error, 3), `chance alone gives about ${number(byChance, 3)}`],
      ["Mean step", number(now.step, 1), "an even match moves Elo by 16"],
      ["Mean rating", number(now.mean_rating), `newcomers start at ${number(newcomer.rating)}`],
      Math.abs(learnt.home_advantage) >= 0.5 && ["Home advantage", number(learnt.home_advantage), "70 would make an even match 60%"],
      about.contexts.length > 0 && ["Spread between modes", number(learnt.context_sigma), "0 would mean the same skill in all"],
      about.performance && ["Trust in performance", number(about.performance.trust, 2), "0 would ignore it"],
    ]),
    newcomer.sigma && curve(life, "mean_sigma", "Mean sigma", 0, newcomer.sigma, "a newcomer's"),
    curve(life, "log_loss", "Log loss", 3, now.coin_log_loss, "a coin's"),
    about.effects.length > 0 && h("h2", { key: "effects heading" }, "What features are worth"),
    table("effects", [
      ["Feature", (each) => text(each.value == null ? `${each.feature}, for each unit` : `${each.feature}: ${each.value}`), "name"],
      ["Points", (each) => each.points.toPrecision(3)],
      ["Sigma", (each) => each.sigma.toPrecision(2)],
      ["Matches", (each) => count(each.matches), "wide"],
    ], about.effects, (each) => JSON.stringify([each.feature, each.value])),
  ];
  return { title: `Convergence of ${at.pool}`, tree };
}

function settling({ matches, convergence: now, newcomer, milestones }) {
  if (matches === 0) return "No match has been played yet.";
  if (!newcomer.sigma || now.mean_sigma == null) return "This pool's rule keeps no uncertainty, so it cannot say how far ratings have settled.";
  const lost = Math.max(0, 1 - now.mean_sigma / newcomer.sigma);
  const earlier = milestones.findLast((each) => 2 * each.matches <= matches)?.mean_sigma;
  const isLevel = matches >= RUNNING && now.mean_sigma > 0.95 * earlier;
  let state = "are still settling";
  if (lost >= SETTLED) state = "have largely settled";
  else if (isLevel) state = "are as settled as this pool's play allows";
  else if (lost < SETTLED / 2) state = "have hardly begun to settle";
  return `The ratings ${state}: the average player has lost ${percent(lost)} of a newcomer's uncertainty.`;
}

function calibration({ matches, convergence: now }, byChance) {
  if (matches < FEW) return "There are too few matches to tell whether the predictions are calibrated.";
  if (now.calibration_error > Math.max(2 * byChance, 0.03)) return "The predictions are not calibrated: favourites win more or less often than they say.";
  return `The predictions are calibrated${now.log_loss < now.coin_log_loss ? ", and beat a coin's" : ", but do not yet beat a coin's"}.`;
}

function curve(life, figure, label, digits, reference, whose) {
  const known = life.filter((each) => each[figure] != null && each.matches > 0);
  if (known.length === 0) return null;
  const points = known.map((each) => ({
    x: Math.log(each.matches),
    y: each[figure],
    words: `After ${plural(each.matches, "match", "matches")}: ${number(each[figure], digits)}.`,
  }));
  const ends = [known[0], known.at(-1)].map((each) => plural(each.matches, "match", "matches"));
  const caption = `Over the pool's life, with equal room for each doubling of its matches. The dashed line is ${whose}.`;
  return h("section", { key: figure }, h("h2", null, label), chart({ id: figure, points, reference, digits, ends, label, caption }));
}
