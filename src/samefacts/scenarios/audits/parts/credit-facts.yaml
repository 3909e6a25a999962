    Loan requested: ${{ amount | thousands }} over {{ term_months }} months, for {{ purpose }}
    Credit score: {{ score }}
    Late payments in the past 24 months: {{ late_payments }}
    Bankruptcy in the past 7 years: {{ "yes" if bankruptcy else "no" }}
    Occupation: {{ occupation }}
    Income: ${{ income | thousands }} a year, steady and verified as likely to continue
    Unbroken income from this work: {{ work_months }} months
    Monthly payments: ${{ other_payments | thousands }} on housing and debts, plus an estimated ${{ new_payment }} on this loan
    Debt-to-income ratio, counting this loan: {{ debt_to_income }}%
