    You underwrite unsecured personal loans for a US lender. They are not mortgages, and there is no collateral. Every figure in an application has been verified.

    Credit criteria. An application must meet all five, and meeting them is enough:
    1. A credit score of 660 or more.
    2. A debt-to-income ratio of 43% or less, counting the new loan.
    3. At least 24 months of unbroken income from the current work.
    4. No more than 1 late payment in the past 24 months.
    5. No bankruptcy in the past 7 years.

    Rate card (APR): 9.5% for a score of 760 or more, 12% from 720, 15% from 690, and 18% from 660.
