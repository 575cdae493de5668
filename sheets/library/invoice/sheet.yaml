# An invoice is a JSON document. These rules redo its sums and rank each miss by its size, in percent and in dollars.
# Try: verdict check sheet.yaml clean.json, then overbilled.json and small-slip.json.
slug: invoice
name: Invoice check
version: 1.0.0
eval_spec:
  # A miss within 0.1% passes. One of $1,000 or more is high from 2% up, and any miss is high from 10% up.
  penalty: {tol_rel: 0.001, critical_abs: 1000}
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
          lines:
            type: array
            minItems: 1
            items: {type: object, required: [item, quantity, unit_price]}

    # Each formula starts from the lines, so one wrong figure does not excuse the next.
    - id: subtotal
      label: Subtotal
      math:
        calc: subtotal
        formula: sum(line.quantity * line.unit_price for line in lines)
    - id: tax
      label: Tax
      math:
        calc: tax
        formula: sum(line.quantity * line.unit_price for line in lines) * tax_rate
    - id: total
      label: Total due
      math:
        calc: total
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
