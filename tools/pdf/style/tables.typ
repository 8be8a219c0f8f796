// Tables with three rules, never wider than the text.
#import "base.typ": *

#let gutter = 11pt
#let figures(number, room) = box(number + if room != "" { hide(room) })
#let table-title(body) = block(sticky: true, emph(body))

#let widths-of(items) = items.map(item => measure(item).width.pt() + 0.5)

// Widths that fill the room: each between its least and its most, and otherwise by its weight.
#let share(least, most, weights, room) = {
  let widths(unit) = least.zip(most, weights).map(((low, high, weight)) => {
    calc.clamp(unit * weight, low, high)
  })
  let (small, large) = (0, room)
  for _ in range(30) {
    let middle = (small + large) / 2
    if widths(middle).sum() > room { large = middle } else { small = middle }
  }
  widths(small)
}

#let column-widths(head, longest, cells, room) = {
  let own = range(longest.len()).map(x => cells.filter(cell => cell.x == x and cell.across == 1))
  let natural = own.map(column => widths-of(column.map(cell => cell.body)))
  let most = natural.map(widths => calc.max(1, ..widths))
  if most.sum() <= room { return (most, false) }
  let least = longest.zip(most).map(((words, high)) => {
    calc.min(high, calc.max(1, ..widths-of(words)))
  })
  let entries = own.zip(natural).map(((column, widths)) => {
    (1, ..widths.slice(column.filter(cell => cell.y < head).len()))
  })
  // Short entries stay on one line, if that leaves enough for the long ones.
  let unbroken = least.zip(entries).map(((low, widths)) => {
    if calc.max(..widths) < room / 5 { calc.max(low, ..widths) } else { low }
  })
  if unbroken.sum() < 0.85 * room { least = unbroken }
  let weights = entries.map(widths => calc.pow(1 + widths.sum() / widths.len(), 0.8))
  (share(least, most, weights, room), true)
}

#let table-cell(head, aligns, cell) = {
  let is-spanner = cell.y < head and cell.across > 1
  let across = if is-spanner { center } else { aligns.at(cell.x) }
  let underlined = block.with(width: 100%, stroke: (bottom: 0.3pt), outset: (bottom: 3.5pt))
  table.cell(
    x: cell.x,
    y: cell.y,
    colspan: cell.across,
    rowspan: cell.down,
    breakable: cell.down > 12,
    align: across + if cell.y < head { bottom } else { top },
    if is-spanner and cell.body != [] { underlined(cell.body) } else { cell.body },
  )
}

// The first `head` rows repeat on each page. `longest` has each column's longest words.
#let book-table(head, aligns, longest, cells) = block(width: 100%, spacing: 1.2em, {
  set text(9.5pt, hyphenate: false, number-width: "tabular")
  set par(justify: false, leading: 0.45em)
  let cells = cells.map(cell => ("x", "y", "across", "down", "body").zip(cell).to-dict())
  let last = aligns.len() - 1
  let margins(x, ratio: 1) = (
    left: if x > 0 { ratio * gutter / 2 } else { 0pt },
    right: if x < last { ratio * gutter / 2 } else { 0pt },
  )
  let header = cells.filter(cell => cell.y < head).map(table-cell.with(head, aligns))
  layout(room => {
    let (widths, wraps) = column-widths(head, longest, cells, (room.width - last * gutter).pt())
    let columns = widths.enumerate().map(((x, width)) => width * 1pt + margins(x).values().sum())
    // If even its words are too wide, it is set in smaller type, and can still run over pages.
    let ratio = calc.min(1, room.width / columns.sum())
    set text(ratio * 1em)
    let padding(y) = ratio * if y < head or wraps { 4.2pt } else { 3.4pt }
    let whole = block(stroke: (y: 0.7pt), inset: (bottom: 1pt), width: ratio * columns.sum(), table(
      columns: columns.map(width => ratio * width),
      stroke: none,
      inset: (x, y) => margins(x, ratio: ratio) + (y: padding(y)),
      ..if head > 0 { (table.header(..header, table.hline(y: head, stroke: 0.4pt)),) },
      ..cells.filter(cell => cell.y >= head).map(table-cell.with(head, aligns)),
    ))
    block(breakable: measure(whole).height > 75mm, whole)
  })
})
