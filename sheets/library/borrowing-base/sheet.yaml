# A borrowing-base certificate: a workbook with a form (the worksheet Certificate) and an aging (Receivables).
# Try: verdict check sheet.yaml clean.xlsx, then overstated.xlsx. `verdict sheet read clean.xlsx` shows what rules read.
slug: borrowing-base
name: Borrowing-base certificate
version: 1.0.0
eval_spec:
  # Amounts agree to the cent, however large they are.
  penalty: {tol_rel: 0, tol_abs: 0.01}
  tables:
    advance_rates: {A: 0.85, B: 0.80, C: 0.70}
  rules:
    - id: timely
      label: Signed within 20 days of its date
      tier: mid
      expr: 0 <= days(tabs.certificate.fields.as_of, tabs.certificate.fields.signed_on) <= 20

    # With `each`, a finding names the invoice. Headings are read in lower case, with _ between words.
    - id: invoice_complete
      label: Each invoice has a customer, a date, an amount, and Yes or No under Eligible
      tier: high
      each: tabs.receivables.rows
      subject: item.invoice
      schema:
        required: [customer, invoice_date, amount, eligible]
        properties:
          customer: {type: string}
          invoice_date: {type: string, format: date}
          amount: {type: number}
          eligible: {type: string, pattern: "^([Yy][Ee][Ss]|[Nn][Oo])$"}
    - id: no_duplicates
      label: No invoice is listed twice
      tier: high
      expr: unique(row.invoice for row in tabs.receivables.rows)
    - id: not_aged
      label: An eligible invoice is at most 90 days old, and not dated ahead
      tier: high
      each: tabs.receivables.rows
      subject: item.invoice
      when: lower(item.eligible) == "yes"
      expr: 0 <= days(item.invoice_date, tabs.certificate.fields.as_of) <= 90
    - id: concentration
      label: No customer owes over 40% of what is eligible
      tier: mid
      each: sum_by([lower(row.customer), row.amount] for row in tabs.receivables.rows if lower(row.eligible) == "yes")
      subject: item.key
      expr: item.value <= 0.40 * sum(row.amount for row in tabs.receivables.rows if lower(row.eligible) == "yes")

    - id: gross
      label: Gross receivables agree with the aging
      math:
        claim: tabs.certificate.fields.gross_receivables
        formula: sum(row.amount for row in tabs.receivables.rows)
        monetary: USD
    - id: eligible
      label: Eligible receivables agree with the aging
      math:
        claim: tabs.certificate.fields.eligible_receivables
        formula: sum(row.amount for row in tabs.receivables.rows if lower(row.eligible) == "yes")
        monetary: USD
    - id: advance_rate
      label: The advance rate is within that of the borrower's grade
      tier: high
      expr: 0 < tabs.certificate.fields.advance_rate <= lookup(advance_rates, tabs.certificate.fields.grade)
    - id: base
      label: The borrowing base is the advance on what is eligible
      math:
        claim: tabs.certificate.fields.borrowing_base
        formula: tabs.certificate.fields.eligible_receivables * tabs.certificate.fields.advance_rate
        monetary: USD
    - id: within_base
      label: The loan is within the borrowing base
      tier: high
      expr: tabs.certificate.fields.loan_balance <= tabs.certificate.fields.borrowing_base

    - id: signed
      label: An authorised officer signed the certificate
      tier: high
      checklist: true

# An example gives a workbook as rules read it.
examples:
  - name: A certificate that adds up
    flags: []
    document:
      tabs:
        certificate:
          fields: &form
            as_of: 2026-03-31
            signed_on: 2026-04-10
            grade: B
            gross_receivables: 3500
            eligible_receivables: 3000
            advance_rate: 0.80
            borrowing_base: 2400
            loan_balance: 2000
        receivables: &aging
          rows:
            - &first {invoice: A-1, customer: Alder, invoice_date: 2026-03-01, amount: 1000, eligible: "Yes"}
            - &second {invoice: A-2, customer: Birch, invoice_date: 2026-02-01, amount: 1000, eligible: "Yes"}
            - &third {invoice: A-3, customer: Cedar, invoice_date: 2025-12-31, amount: 1000, eligible: "Yes"}
            - &old {invoice: A-4, customer: Cedar, invoice_date: 2025-10-01, amount: 500, eligible: "No"}
  - name: An old invoice is counted as eligible
    verdict: propolis
    flags: [not_aged, concentration, eligible]
    document:
      tabs:
        certificate: {fields: *form}
        receivables: {rows: [*first, *second, *third, {<<: *old, eligible: "Yes"}]}
  - name: An invoice is listed twice, once without a customer
    flags: [invoice_complete, no_duplicates, gross]
    document:
      tabs:
        certificate: {fields: *form}
        receivables: {rows: [*first, *second, *third, *old, {<<: *old, customer: null}]}
  - name: Late, overdrawn, and at a better grade's rate
    flags: [timely, advance_rate, base, within_base]
    document:
      tabs:
        certificate: {fields: {<<: *form, signed_on: 2026-05-01, advance_rate: 0.85, loan_balance: 2500}}
        receivables: *aging
