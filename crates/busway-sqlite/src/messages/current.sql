-- The messages for which the receipts in ?1 are still good.
WITH current AS (
    SELECT m.id, m.turn FROM json_each(?1) AS receipt
    CROSS JOIN busway_messages AS m ON m.id = CAST(receipt.key AS INTEGER) AND m.turn = receipt.value)
