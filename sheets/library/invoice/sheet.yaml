# An invoice is a JSON document. These rules redo its sums and rank each miss by its size, in percent and in dollars.
# Try: verdict check sheet.yaml clean.json, then overbilled.json and small-slip.json.
slug: invoice
name: Invoice check
version: 1.0.0
eval_spec:
  # A cent always passes, and so does a miss within 0.1% that is under $5. One of $1,000 or more is high from 2% up,
  # and any miss is high from 10% up.
  penalty: {tol_abs: 0.01, tol_rel: 0.001, max_abs: 5, critical_abs: 1000}
  rules:
    - id: shape
      label: Invoice has its parts
      tier: high
      category: structure
      schema:
        type: object
        required: [number, currency, purchase_order, lines, tax_rate, calculations]
        properties:
          currency: {const: USD}
          number: {type: string}
          purchase_order: {type: object, required: [limit], properties: {limit: {type: number}}}
          tax_rate: {type: number, minimum: 0}
          calculations: {type: array}
          lines:
            type: array
            minItems: 1
            items:
              type: object
              required: [item, quantity, unit_price]
              properties: {item: {type: string}, quantity: {type: number}, unit_price: {type: number}}

    # Each formula starts from the lines, so one wrong figure does not excuse the next.
    - id: subtotal
      label: Subtotal
      math:
        calc: subtotal
        monetary: USD
        formula: sum(line.quantity * line.unit_price for line in lines)
    - id: tax
      label: Tax
      math:
        calc: tax
        monetary: USD
        formula: sum(line.quantity * line.unit_price for line in lines) * tax_rate
    - id: total
      label: Total due
      math:
        calc: total
        monetary: USD
        formula: sum(line.quantity * line.unit_price for line in lines) * (1 + tax_rate)

    - id: order_cited
      label: A purchase order is cited
      tier: mid
      category: evidence
      expr: filled(purchase_order.number)
    # calc() is the recomputed total, not the stated one.
    - id: within_order
      label: Total is within the purchase order
      tier: high
      expr: calc("total") <= purchase_order.limit

# The sheet's own tests. `verdict sheet lint` runs them, and a sheet that fails one does not register.
examples:
  - name: Tax is rounded to the cent
    document: &invoice
      number: INV-1
      currency: USD
      purchase_order: {number: PO-1, limit: 6000000}
      lines: [{item: Cable, quantity: 1, unit_price: 12.99}]
      tax_rate: 0.0825
      calculations: [{name: subtotal, result: 12.99}, {name: tax, result: 1.07}, {name: total, result: 14.06}]
    verdict: honey
  - name: A small share of a large invoice is still too much
    document:
      <<: *invoice
      lines: [{item: Turbine, quantity: 1, unit_price: 5000000}]
      tax_rate: 0
      calculations: [{name: subtotal, result: 5000000}, {name: tax, result: 0}, {name: total, result: 5004900}]
    verdict: jelly
    flags: [total]
  - name: The figures do not follow from the lines
    document: {<<: *invoice, lines: [{item: Cable, quantity: 2, unit_price: 12.99}]}
    verdict: propolis
    flags: [subtotal, tax, total]
  - name: It is in another currency, and over an order that it does not cite
    document: {<<: *invoice, currency: EUR, purchase_order: {number: "", limit: 10}}
    flags: [shape, order_cited, within_order]
