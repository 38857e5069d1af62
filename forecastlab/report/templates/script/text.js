// Numbers and elements. The user's text only ever goes into textContent, so it stays text.
"use strict";

const byId = (id) => document.getElementById(id);

function withDigits(value, digits, signDisplay = "auto") {
  if (value === null) return "-";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential(digits - 1);
  // All digits of billions do not fit a phone's table.
  if (size >= 1e9) return value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 5, signDisplay });
  const decimals = size > 0 ? Math.min(12, Math.max(0, digits - 1 - Math.floor(Math.log10(size)))) : 0;
  return value.toLocaleString("en-US", { maximumFractionDigits: decimals, signDisplay });
}

const number = (value) => withDigits(value, 5);
const amount = (value) => withDigits(value, 3); // a quantity to plan with: whole from 100 up
const signedAmount = (value) => withDigits(value, 3, "exceptZero");

function percent(share, signDisplay = "auto") {
  if (share === null) return "-";
  return share.toLocaleString("en-US", { style: "percent", minimumFractionDigits: 1, signDisplay });
}

const signedPercent = (share) => percent(share, "exceptZero");
const chance = (level) => `${Number((100 * level).toPrecision(6))}%`;
const shownTime = (label) => label.replace(/(\d\d:\d\d):00(?!:)/, "$1");
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function parent(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
