select * frm emp
select 'é', nam from emp
select * from emps
select e.id from emp
select emp.id from emp e
select e.nope from emp e
select id from emp, dept
select * from emp, emp
select *
select nope(1)
select lower(1)
select 1 + true
select 'x'::int
select 1::nope
select 1 / 0
select x / y from r1
select * from emp where id
select * from emp where 1 and true
select name, count(*) from emp
select dept, name from emp group by dept
select dept from emp group by dept having pay > 1
select dept from emp group by dept order by pay
select (select r1.y) from r1 group by x
select name from dept group by rollup (id)
select * from emp where count(*) > 1
select sum(count(*)) from emp
select count(*) from emp group by 1 -- anywhere
select grouping(y) from r1 group by x -- anywhere
select id from emp order by 2
select id from emp order by 'a'
select id x, dept x from emp order by x
select distinct dept from emp order by id
select distinct on (dept) id from emp order by id
select id from emp limit -1
select id from emp offset -1
select (select x, y from r1)
select 1 in (select x, y from r1)
select (1, 2) = (1, 2, 3)
select 1 union select 1, 2
select 1 union select true
values (1), (1, 2)
select * from r1 join dept using (x)
select * from r1 a(p, q, r)
select * from r1, (select r1.x) s
select * from r1 right join lateral (select r1.x) s on true -- anywhere
with w as (select 1), w as (select 2) select 1
select rank() from emp
select lower(name) over () from emp
select * from emp where rank() over () = 1
select sum(rank() over ()) from emp
select rank() over w from emp
select sum(id) over (w order by id) from emp window w as (order by pay)
select sum(id) over (order by id rows -1 preceding) from emp
select sum(id) over (range 1 preceding) from emp
select lower(distinct name) from emp
select * from emp where generate_series(1, 2) = 1
select array[]
select twice(true)
insert into r1 values (1, 2, 3) -- anywhere
insert into r1 (x, y) values (1)
insert into r1 (x, x) values (1, 2)
insert into r1 (z) values (1)
insert into r1 values (1, 2), ('é', 3)
insert into r1 values (1, 2), (3, true)
insert into r1 values (1, 2), (3, 4) returning z
insert into r1 values (1, 2), (3)
insert into r1 values (3000000000) -- anywhere
insert into emp (id, name) values (9, '123456789012345678901') -- anywhere
insert into r1 select name from emp
insert into r3 values (1) on conflict (y) do nothing
insert into r3 values (1) on conflict do update set y = 1
insert into r3 values (1) on conflict (x) do update set y = y + 1
update r1 set z = 1
update r1 set x = 1, x = 2
update r1 set x = 'a'::text
update r1 set x = count(*)
create table bad (a int, a int)
create table bad (a int primary key, b int primary key)
create table bad (a int default (select 1))
create table bad (a int check (b > 0))
create view bad as select 1, 2
create function bad() returns int language sql as 'select true'
select row_to_json(to_jsonb(x)) from r1
